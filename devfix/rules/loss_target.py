"""The target of a loss is not on the prediction's device.

The target moves, since the prediction is where the model left it and carries the gradient.
"""

from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.near_use import near_use
from devfix.fixes.proposal import Proposal, Rank
from devfix.trace.records import is_loss

RANK = Rank.USE
SAFETY = "safe"
EXAMPLE = """
model = nn.Linear(4, 3).to("cuda:1")

def loss_of(x, labels):
    logits = model(x.to("cuda:1"))
-    return F.cross_entropy(logits, labels)
+    return F.cross_entropy(logits, labels.to(logits.device))

loss_of(torch.randn(2, 4), torch.tensor([0, 2], device="cuda:0"))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if is_loss(symptom.mismatch.op) and symptom.operand.slot[0] not in (0, "input", "weight", "pos_weight"):
        name, device = story.name_of(symptom), symptom.operand.device
        yield from near_use(
            symptom, f"the target {name} is on {device} and the prediction is on {symptom.target}"
        )
