"""A model that a `device_map` has placed is then moved as a whole.

Accelerate has already put each part where it belongs. The fix drops the move or, where the model may also be
loaded with no map, makes it only then. A `to()` that may also cast is left alone.
"""

import ast
from collections.abc import Iterator

import libcst as cst

from devfix.analysis import vocabulary
from devfix.analysis.calls import KEEPS_MODULE, keyword
from devfix.analysis.code import Code, last_name
from devfix.analysis.values.steps import is_default, key_in, sources_of
from devfix.analysis.variables import statement_of
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
ERRORS = ("dispatched",)
EXAMPLE = """
from accelerate import dispatch_model

layers = nn.Sequential(nn.Linear(4, 4), nn.Linear(4, 2))
model = dispatch_model(layers, device_map={"0": 0, "1": "cpu"})
-model.to("cuda:0")
model(torch.ones(3, 4, device="cuda:0"))
"""
_MESSAGE = "a `device_map` has placed this model, so it cannot be moved as a whole"
syntax = codemods.syntax


def propose(symptom: Symptom) -> Iterator[Proposal]:
    for site, node in list(symptom.nodes())[:1]:
        if site.call and isinstance(node, ast.Call):
            yield from (Proposal(_MESSAGE, each) for each in _rewrites(symptom.code, site, site.call, node))
    yield Proposal(
        _MESSAGE,
        choices=(
            "Leave the model where the map put it, and move only its inputs.",
            "Load it with no `device_map`, if it fits on one device.",
            "For another dtype, load or cast it so before the map places it.",
        ),
    )


def _rewrites(code: Code, site: Site, call: cst.Call, node: ast.Call) -> Iterator[Rewrite]:
    # A move to the CPU is meant to free the GPU, and does so wherever the model fits.
    device = vocabulary.device_given(node)
    values = sources_of(code, device).found if device else []
    if vocabulary.says_cpu(device) or (values and all(map(vocabulary.says_cpu, values))):
        return
    if syntax.callee(call) in ("to", "cuda") and isinstance(node.func, ast.Attribute):
        if syntax.callee(call) == "to" and not _only_moves(site, node):
            return
        if _always_has_map(code, node.func.value, node):
            yield Rewrite(site, "Leave it where the map put it", codemods.transfer.remove(site.source, call))
        if len(call.args) <= 1:
            edits = codemods.move_unless_dispatched(site.source, call)
            yield Rewrite(site, "Move it only if it has no map", edits)
    elif named := syntax.keyword(call, "device"):
        given = (*node.args, *(each.value for each in node.keywords))
        if any(_always_has_map(code, each, node) for each in (node, *given)):
            edits = codemods.splice.remove_argument(site.source, call, named)
            yield Rewrite(site, "Leave it where the map put it", edits)


def _only_moves(site: Site, move: ast.Call) -> bool:
    """`to` also takes a dtype, a memory format, or a tensor whose dtype it copies."""
    given = [*move.args, *(each.value for each in move.keywords if each.arg != "non_blocking")]
    if len(given) != 1 or any(each.arg not in ("device", "non_blocking") for each in move.keywords):
        return False
    return not move.args or _is_device(site, given[0])


def _is_device(site: Site, value: ast.AST) -> bool:
    if isinstance(value, ast.IfExp):
        return _is_device(site, value.body) and _is_device(site, value.orelse)
    if seen := site.bindings.get(ast.unparse(value)):
        return seen.kind in ("device", "index")
    name = last_name(value) or (str(key_in(value.slice)) if isinstance(value, ast.Subscript) else "")
    is_named = name.lower().endswith(("device", "gpu", "rank"))
    return is_named or isinstance(value, ast.Constant | ast.JoinedStr)


def _always_has_map(code: Code, model: ast.AST, move: ast.AST, hops: int = 4) -> bool:
    match model:
        case ast.Call(ast.Attribute(inner, name)) if name in KEEPS_MODULE:
            return _always_has_map(code, inner, move, hops)
        case ast.Call() if given := keyword(model, "device_map"):
            return _is_written_out(code, given)
    sources = [
        each
        for each in sources_of(code, model).found
        if each is not getattr(statement_of(code, move), "value", None)
    ]
    return bool(sources and hops) and all(_always_has_map(code, each, move, hops - 1) for each in sources)


def _is_written_out(code: Code, value: ast.AST) -> bool:
    if isinstance(value, ast.Name):
        sources = sources_of(code, value).found
        is_own = all(
            code.scope_of(each) is code.scope_of(value) and not is_default(code, each, value)
            for each in sources
        )
        return len(sources) == 1 and is_own and _is_written_out(code, sources[0])
    is_worked_out = last_name(value) == "infer_auto_device_map"
    return (
        is_worked_out
        or isinstance(value, ast.Dict)
        or getattr(value, "value", None) in ("auto", "balanced", "sequential")
    )
