"""A model, or its weights, is copied before the model moves, so the copy stays behind.

This is the usual fate of an average of the weights or a target network. The fix moves the model first.
"""

from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.existing_moves import hoisted_moves, moves_made_earlier
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.INTENT
SAFETY = "safe"
EXAMPLE = """
import copy

model = nn.Linear(4, 2)
+model.to("cuda:0")
average = copy.deepcopy(model)
-model.to("cuda:0")
average(torch.randn(3, 4, device="cuda:0"))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    for holder in symptom.stray_modules[-1:]:
        made = symptom.evidence.placement(holder.made)
        if made and made.kind == "copy" and not holder.moves:
            message = (
                f"this {holder.class_name} is copied before the original moves to "
                f"{symptom.target}, so it stays on {symptom.operand.device}"
            )
            yield from (Proposal(message, rewrite) for rewrite in hoisted_moves(symptom, made))
    if not symptom.operand.holders and not symptom.operand.optimizer and symptom.mismatch.kind == "operands":
        message = (
            f"{story.name_of(symptom)} is made from a model's weights before they move to {symptom.target}"
        )
        yield from (Proposal(message, rewrite) for rewrite in moves_made_earlier(symptom))
