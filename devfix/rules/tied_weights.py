"""Two modules share a weight and are moved to different GPUs.

The shared weight is one tensor, so the second move takes it away from the first module. Copying it would
untie them.
"""

from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank
from devfix.trace.records import Operand

RANK = Rank.NEEDS_HUMAN
SAFETY = None
EXAMPLE = """
embed, head = nn.Embedding(9, 4), nn.Linear(4, 9, bias=False)
head.weight = embed.weight
embed.to("cuda:0")
head.to("cuda:1")
embed(torch.tensor([1, 2], device="cuda:0"))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    evidence = symptom.evidence
    for operand in (*symptom.mismatch.operands, *_weights_followed(symptom)):
        sharers = [*operand.holders[:1], *operand.tied_to]
        moves = [
            move
            for holder in sharers
            for id in holder.moves[-1:]
            if (move := evidence.placement(id)) and move.frames
        ]
        if len({move.device for move in moves}) > 1:
            names = " and ".join(f"`{holder.class_name}.{holder.name}`" for holder in sharers)
            last = next((move for move in moves if move.device == operand.device), moves[-1])
            yield Proposal(
                f"{names} are one tensor, which cannot be on two GPUs; it ends up on {operand.device}",
                choices=(
                    "Keep both modules on one GPU, and bring the activations back to it.",
                    "Untie the weights. That trains a different model.",
                ),
                cause=last.frames[0],
                steps=tuple(
                    story.step(evidence, move.frames[0], f"moves it to {move.device}") for move in moves
                ),
            )


def _weights_followed(symptom: Symptom) -> list[Operand]:
    """The shared weights that gave the operand its device. Where it belongs depends on where they end up."""
    operands = (each for other in symptom.evidence.symptoms for each in other.mismatch.operands)
    return [each for each in operands if each.tied_to and each.origin == symptom.operand.origin]
