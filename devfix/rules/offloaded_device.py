"""An input is sent to the device of a module whose weights are offloaded, which is the meta device.

Accelerate keeps such weights elsewhere, and brings them to the GPU only for the call. A tensor that is sent
to the meta device loses its values. The fix names the device by the program's own setting, or else as the
offloading does.
"""

import ast
from collections.abc import Iterator

from devfix.analysis.calls import keyword
from devfix.analysis.code import Code, last_name
from devfix.analysis.values.steps import sources_of
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.ORIGIN
SAFETY = "safe"
ERRORS = ("meta",)
EXAMPLE = """
from accelerate import cpu_offload

model = cpu_offload(nn.Linear(4, 2), execution_device="cuda:0")
-x = torch.ones(3, 4).to(model.weight.device)
+x = torch.ones(3, 4).to("cuda:0" if model.weight.device.type == "meta" else model.weight.device)
model(x).sum().item()
"""
_OFFLOADS = {
    "cpu_offload": (1, "execution_device"),
    "disk_offload": (2, "execution_device"),
    "dispatch_model": (1, "device_map"),
}
"""The position and the keyword of the argument that says where the model runs."""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    placement = symptom.placement
    site = symptom.evidence.site_of(placement)
    if not (placement and site and site.call) or "offloaded" not in symptom.error.facts:
        return
    read = site.device_expression
    if placement.kind not in ("transfer", "factory") or read is None or symptom.operand.holders:
        return
    if codemods.syntax.path_text(read).endswith(".device") or site.source.code(read).endswith(").device"):
        settings = (
            each.expression
            for each in site.bindings.values()
            if (each.kind, each.device) == ("device", symptom.target)
            and each.expression.lower().endswith("device")
        )
        is_bound = (each for each in settings if site.source.is_bound(each.split(".")[0], read))
        code = site.source.code(read)
        message = f"`{code}` is the meta device, since these weights are offloaded"
        if home := next(is_bound, "") or _as_offloaded(symptom, site):
            is_meta = (
                code.replace(").device", ").is_meta")
                if code.endswith(").device")
                else f'{code}.type == "meta"'
            )
            choice = site.source.quoted(f"{home} if {is_meta} else {code}", read)
            edits = codemods.splice.replace(site.source, read, choice)
            yield Proposal(message, Rewrite(site, "Use the device that it runs on", edits))
        else:
            yield Proposal(
                message,
                choices=(
                    "Pass in the device that the offloading was given, and send the input there.",
                    "Leave the input where it is, if only the model reads it: accelerate moves it.",
                ),
            )


def _as_offloaded(symptom: Symptom, site: Site) -> str:
    """The device as every offloading in the program chooses it, if that can be written anywhere."""
    code, literal = symptom.code, codemods.devices.literal(symptom.target)
    given: list[ast.AST | None] = [each.value for each in code.named("device_map", ast.keyword)]
    for name, (position, label) in _OFFLOADS.items():
        given += [
            next(iter(call.args[position:]), keyword(call, label)) for call in code.named(name, ast.Call)
        ]
    spellings = {text for each in given for text in _spellings(code, each, literal)}
    text = spellings.pop() if len(spellings) == 1 else ""
    at = code.node_for(site, site.node)
    has_torch = at is not None and code.imports_at(at).get("torch") == "torch"
    return text if has_torch or "torch." not in text else ""


def _spellings(code: Code, value: ast.AST | None, literal: str, hops: int = 4) -> Iterator[str]:
    """One for each value that a device or a map may have. Empty for one that only a run can tell."""
    match value:
        case ast.Constant("auto" | "balanced" | "sequential"):
            yield f'({literal} if torch.cuda.is_available() else "cpu")'
        case ast.Constant(None):
            pass
        case ast.Constant(int()):
            yield literal
        case ast.Dict(_, places):
            yield literal if all(isinstance(each, ast.Constant) for each in places) else ""
        case ast.Call() if last_name(value) == "infer_auto_device_map":
            yield from _spellings(code, ast.Constant("auto"), literal)
        case ast.expr() if all(each.id == "torch" for each in ast.walk(value) if isinstance(each, ast.Name)):
            text = ast.unparse(value).replace("'", '"')
            yield f"({text})" if isinstance(value, ast.IfExp) else text
        case ast.Name() if hops and (sources := sources_of(code, value).found):
            for each in sources:
                yield from _spellings(code, each, literal, hops - 1)
        case _:
            yield ""
