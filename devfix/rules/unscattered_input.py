"""`DataParallel` cannot split an input, so every replica gets all of it.

It looks inside tuples, lists and dicts, but not inside a dataclass or another object. Moving the fields in
`forward` would stop the crash and run the whole batch once on each GPU.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.NEEDS_HUMAN
SAFETY = None
EXAMPLE = """
from types import SimpleNamespace

class Net(nn.Linear):
    def forward(self, batch):
        return super().forward(batch.x)

batch = SimpleNamespace(x=torch.randn(6, 4, device="cuda:0"))
nn.DataParallel(Net(4, 2).cuda())(batch)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    mismatch, operand = symptom.mismatch, symptom.operand
    forward = symptom.site(len(mismatch.frames) - 1) if mismatch.in_replica and mismatch.frames else None
    function = forward.source.enclosing(forward.node, cst.FunctionDef) if forward else None
    if forward is None or function is None:
        return
    inputs = [parameter.name.value for parameter in codemods.syntax.parameters(function)[1:]]
    for expression, binding in forward.bindings.items():
        holder, dot, _ = expression.partition(".")
        if (
            dot
            and holder in inputs
            and binding.kind == "tensor"
            and (binding.device, binding.origin) == (operand.device, operand.origin)
        ):
            yield Proposal(
                f"DataParallel does not look inside `{holder}`, so each replica gets "
                f"the whole batch, on {operand.device}",
                choices=(
                    f"Make `{holder}` a `NamedTuple` or a dict, which DataParallel splits.",
                    "Pass its tensors to `forward` as separate arguments.",
                ),
                cause=forward.frame,
            )
