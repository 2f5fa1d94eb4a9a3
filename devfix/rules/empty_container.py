"""A container is moved while it is still empty.

A move affects only what a module holds at that moment. The layers that are added later stay where they were
made.
"""

from collections.abc import Iterator

from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.NEEDS_HUMAN
SAFETY = None
EXAMPLE = """
layers = nn.ModuleList().cuda(1)
layers.append(nn.Linear(4, 2).cuda(0))
optimizer = torch.optim.SGD(layers.parameters(), lr=0.1)
layers[0](torch.randn(3, 4, device="cuda:0")).sum().backward()
optimizer.step()
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if symptom.mismatch.kind == "empty-move":
        yield Proposal(
            f"this container is empty when it is moved to {symptom.target}; some of what it "
            f"gets later is on {symptom.operand.device}",
            choices=(
                f"Move it after it is filled, and send its inputs to {symptom.target}.",
                "If the layers are where they should be, delete the move.",
            ),
            severity="warning",
        )
