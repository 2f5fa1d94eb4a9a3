"""The operands of `cat`, `stack` or one of their kin are on different devices.

These need every operand on one device, even an empty tensor or a scalar.
"""

import re
from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.near_use import near_use
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.USE
SAFETY = "safe"
EXAMPLE = """
left = nn.Linear(4, 2).to("cuda:0")(torch.randn(3, 4, device="cuda:0"))
right = nn.Linear(4, 2).to("cuda:1")(torch.randn(3, 4, device="cuda:1"))
-torch.cat([left, right])
+torch.cat([left.to(right.device), right])
"""


_JOINS = re.compile(r"cat|concat|concatenate|[dhv]?stack|(column|row)_stack")


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if _JOINS.fullmatch(symptom.mismatch.op):
        yield from near_use(symptom, f"{symptom.mismatch.op} needs one device, but {story.contrast(symptom)}")
