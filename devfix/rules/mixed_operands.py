"""An operator gets tensors from different devices.

This is the fallback, for when no earlier line is at fault. The tensor that is written to never moves.
"""

from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.near_use import near_use
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.FALLBACK
SAFETY = "safe"
EXAMPLE = """
a = nn.Linear(4, 2).to("cuda:0")(torch.randn(3, 4, device="cuda:0"))
b = nn.Linear(4, 2).to("cuda:1")(torch.randn(3, 4, device="cuda:1"))
-a + b
+a.to(b.device) + b
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if symptom.mismatch.kind != "slice-copy":
        yield from near_use(symptom, story.contrast(symptom))
