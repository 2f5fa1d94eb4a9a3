"""A layer with parameters is built inside `forward`.

It is on the CPU because the model moved before the layer existed. Moving it would stop the crash and hide the
real fault: it gets new random weights on every call and is never trained or saved.
"""

from collections.abc import Iterator

from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.NEEDS_HUMAN
SAFETY = None
EXAMPLE = """
class Net(nn.Module):
    def forward(self, x):
        return nn.Linear(4, 2)(x)

Net().to("cuda:0")(torch.randn(3, 4, device="cuda:0"))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    site = symptom.origin_site
    if site and site.function == "forward" and symptom.operand.requires_grad and not symptom.operand.holders:
        wrappers = [codemods.syntax.callee(each) for each in site.source.ancestors(site.node)]
        if "Parameter" in wrappers:
            choices = ("Make it once in `__init__`, so that it moves, trains and is saved with the model.",)
            message = (
                "a new Parameter is made on every call of `forward`, so it is on the CPU and never trains"
            )
            yield Proposal(message, choices=choices, cause=site.frame)
    strays = symptom.stray_modules
    made = symptom.evidence.placement(strays[-1].made) if strays else None
    if made is None or not made.frames or len(symptom.operand.holders) > len(strays):
        return
    has_weights = any(
        each.requires_grad and each.device == symptom.operand.device for each in symptom.mismatch.operands
    )
    if has_weights and made.frames[0].function.endswith(".forward"):
        yield Proposal(
            f"a new {strays[-1].class_name} is built on every call of `forward`, so it is on "
            f"{symptom.operand.device} and never trains",
            choices=(
                "Build it once in `__init__`, so that it moves, trains and is saved with the model.",
                "If its size is not known until the first call, use a lazy module such as `nn.LazyLinear`.",
                "If it should have no weights, use the function from `torch.nn.functional`.",
            ),
            cause=made.frames[0],
        )
