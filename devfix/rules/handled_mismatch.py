"""The program catches a mismatch and goes on.

Healing it breaks the program, or gives nothing that the handler does not give, so it is only a note. A caught
mismatch that changes the results, or leaves work undone, is an error under the rule for its cause.
"""

from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.NEEDS_HUMAN
SAFETY = None
EXAMPLE = """
try:
    torch.ones(2, device="cuda:0") + torch.ones(2)
except RuntimeError:
    print("the devices differ")
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if all(mismatch.action == "guarded" for mismatch, _ in symptom.cases):
        yield Proposal(f"{story.contrast(symptom)}; the program catches the error", severity="note")
