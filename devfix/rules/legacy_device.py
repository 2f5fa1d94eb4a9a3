"""A legacy tensor type is given a GPU as its `device`.

`torch.FloatTensor(..., device=x.device)` looks portable, but accepts only the CPU. The fix keeps the dtype.
An argument that could be either data or a size keeps the legacy call, with a transfer after it.
"""

from collections.abc import Iterator

from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.ORIGIN
SAFETY = "safe"
ERRORS = ("legacy-device",)
EXAMPLE = """
def weigh(x):
-    return x * torch.FloatTensor([1, 2], device=x.device)
+    return x * torch.tensor([1, 2], device=x.device, dtype=torch.float32)

weigh(torch.randn(2, device="cuda:0"))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    site, kind = symptom.site(), symptom.mismatch.op
    message = f"`{kind}` makes only CPU tensors, and is asked for one on {symptom.target}"
    # A variable may hold another type on the next call.
    if site and site.call and codemods.syntax.callee(site.call) == kind:
        edits = codemods.modern_types.taking_any_device(site.source, site.call, kind)
        yield Proposal(message, Rewrite(site, "Make it in a way that takes any device", edits))
    yield Proposal(message, choices=("Use `torch.tensor` or `torch.empty`, with a `dtype`.",))
