"""A model is moved between its forward pass and the backward pass.

Moving a module changes its parameters in place, while the graph still expects their gradients on the old
device.
"""

from collections.abc import Iterator

from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.NEEDS_HUMAN
SAFETY = None
EXAMPLE = """
model = nn.Linear(4, 2)
first = model.to("cuda:0")(torch.randn(3, 4, device="cuda:0"))
second = model.to("cuda:1")(torch.randn(3, 4, device="cuda:1"))
(first.to("cuda:1") + second).sum().backward()
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if symptom.mismatch.kind == "moved-mid-step":
        placement = symptom.placement
        yield Proposal(
            "a module moves to another device while a graph that used it is waiting for backward",
            choices=(
                "Keep the module on one GPU and move the inputs to it.",
                "Use `DataParallel` or `DistributedDataParallel` to run it on several.",
                "Call `torch.func.functional_call` with moved copies of its parameters.",
            ),
            cause=placement.frames[0] if placement and placement.frames else None,
        )
