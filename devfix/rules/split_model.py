"""A line that runs on several GPUs uses a tensor from one of them.

Masks, indices, residuals and caches are made once and used by every stage of a split model. The fix is one
transfer whose device is right for each stage.
"""

from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.near_use import near_use
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.USE
SAFETY = "safe"
EXAMPLE = """
stages = [nn.Linear(4, 4).to(device) for device in ("cuda:0", "cuda:1")]
h = torch.randn(3, 4, device="cuda:0")
mask = h > 0
for stage in stages:
    h = stage(h.to(stage.weight.device))
-    h = h.masked_fill(mask, 0)
+    h = h.masked_fill(mask.to(h.device), 0)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    span = symptom.key.span
    if span and symptom.operand.device != "cpu" and len(symptom.evidence.gpus_seen_at(span)) > 1:
        yield from near_use(symptom, f"this line runs on several GPUs, and on one {story.contrast(symptom)}")
