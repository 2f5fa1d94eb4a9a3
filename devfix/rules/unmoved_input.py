"""A module's input is not on the module's device.

The input moves and the module stays where it was placed.
"""

from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.diagnosis.uses import is_module_input
from devfix.fixes.near_use import near_use
from devfix.fixes.proposal import Proposal, Rank
from devfix.trace.records import is_loss

RANK = Rank.USE
SAFETY = "safe"
EXAMPLE = """
front, back = nn.Linear(4, 4).to("cuda:0"), nn.Linear(4, 2).to("cuda:1")
hidden = front(torch.randn(3, 4, device="cuda:0"))
-back(hidden)
+back(hidden.to(back.weight.device))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if is_module_input(symptom) and not is_loss(symptom.mismatch.op):
        name, device = story.name_of(symptom), symptom.operand.device
        yield from near_use(
            symptom, f"{name} is on {device} and the module that it goes into is on {symptom.target}"
        )
