"""A tensor is made trainable and then moved, so the program holds a copy that does not train.

`nn.Parameter(...).to(device)` gives a plain tensor, and the module never registers it. This is reported even
when nothing crashes. The fix is unsafe because the tensor starts to train, and checkpoints gain its key.
"""

from collections.abc import Iterator

from devfix.common.bundled import codemods
from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.findings.model import Severity
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.STRUCTURE
SAFETY = "unsafe"
CHANGES = "training"
EXAMPLE = """
class Net(nn.Module):
    def __init__(self, device):
        super().__init__()
        self.fc = nn.Linear(4, 2).to(device)
-        self.gain = nn.Parameter(torch.ones(2)).to(device)
+        self.gain = nn.Parameter(torch.ones(2).to(device))

net = Net("cuda:0")
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
(net.fc(torch.randn(3, 4, device="cuda:0")) * net.gain).sum().backward()
optimizer.step()
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    placement, site = symptom.placement, symptom.origin_site
    if symptom.mismatch.kind != "non-leaf" or placement is None:
        return
    severity: Severity = "error" if symptom.mismatch.op == "Optimizer" else "warning"
    result = "its `.grad` is always None" if symptom.mismatch.op == "grad" else "it never trains"
    copy = f"{story.name_of(symptom)} is a copy on {symptom.operand.device}"
    message = f"{copy} of the tensor that gets the gradient, so {result}"
    if site and site.call:
        edits = codemods.move_before_leaf(site.source, site.call, site.source.value_of)
        yield Proposal(
            message, Rewrite(site, "Move the data before it is made trainable", edits), severity=severity
        )
    yield Proposal(
        message,
        choices=("Make the tensor on its device, then make it trainable.",),
        cause=site.frame if site else None,
        severity=severity,
    )
