"""A model runs on the memory that `to_empty()` gave it, and nothing has filled that memory.

`to_empty()` keeps no values, so whatever was loaded or initialised before it is lost, with no error. The fix
calls it before the step that fills the model. A model that already has its values is moved with `to()`.
"""

import ast
from collections.abc import Iterator

from devfix.analysis.calls import KEEPS_MODULE
from devfix.analysis.code import last_name
from devfix.analysis.scopes import block_of
from devfix.analysis.variables import statement_of
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
ERRORS = ("unfilled",)
CHANGES = "unfilled"
EXAMPLE = """
saved = {"weight": torch.ones(2, 4), "bias": torch.zeros(2)}
with torch.device("meta"):
    model = nn.Linear(4, 2)
+model.to_empty(device="cuda:0")
model.load_state_dict(saved)
-model.to_empty(device="cuda:0")
model(torch.ones(4, device="cuda:0"))
"""
_MOST_STEPS = 3
_FILL_NOTHING = {*KEEPS_MODULE, "bfloat16", "print"}
splice, syntax = codemods.splice, codemods.syntax


def propose(symptom: Symptom) -> Iterator[Proposal]:
    emptied, facts = symptom.chain[0], symptom.error.facts
    cause = next(iter(emptied.frames), None)
    is_loaded = any(each.op == "load_state_dict" for each in symptom.chain)
    if "had-values" in facts:
        message = "`to_empty()` throws the module's values away, and it is then used without any"
    elif is_loaded:
        message = "`to_empty()` comes after the load, so the module is used without the loaded weights"
    else:
        message = "`to_empty()` gives memory with no values, and some of it is used before anything fills it"
    site = symptom.evidence.site_of(emptied)
    # `to_empty()` unties shared weights wherever it stands, so the filled model would be another one.
    if site and site.call and syntax.callee(site.call) == "to_empty":
        if "had-values" in facts:
            yield Proposal(message, _as_move(site), cause=cause)
        elif "tied" not in facts:
            yield from (Proposal(message, each, cause=cause) for each in _earlier(symptom, site))
    choices = (
        "Load or initialise every parameter and buffer after `to_empty()`, and tie shared weights again.",
        "Compute again each buffer that no checkpoint holds, such as one with `persistent=False`.",
        "Or load with `assign=True`, and move the module with `to()`.",
    )
    yield Proposal(message, choices=choices, cause=cause)


def _as_move(site: Site) -> Rewrite:
    assert site.call is not None
    device, method = syntax.keyword(site.call, "device"), getattr(site.call.func, "attr", None)
    is_plain = device is not None and len(site.call.args) == 1
    edits = splice.replace(site.source, method, "to") if method and is_plain else []
    return Rewrite(site, "Move it with its values", edits)


def _earlier(symptom: Symptom, site: Site) -> Iterator[Rewrite]:
    """Above each step that may fill the module, nearest first. The run tells which of them does."""
    code, source = symptom.code, site.source
    call, line = code.node_for(site, site.node), splice.own_line(source, site.node)
    if not (line and isinstance(call, ast.Call) and isinstance(call.func, ast.Attribute)):
        return
    statement, module = statement_of(code, call), ast.unparse(call.func.value)
    if not _only_moves(statement, module):
        return
    needed = _paths_in(statement)
    block = block_of(statement, code.parent(statement))
    offered = 0
    for earlier in reversed(block[: block.index(statement)]):
        leaves = any(isinstance(each, ast.Return | ast.Continue | ast.Break) for each in ast.walk(earlier))
        if leaves or needed & _bound_in(earlier) or offered == _MOST_STEPS:
            return
        other = symptom.evidence.site_for(code, earlier) if _may_fill(earlier, module) else None
        if other and other.source is source:
            offered += 1
            edits = splice.move_above(source, line, source.statement(other.node))
            yield Rewrite(site, f"Give it memory before line {earlier.lineno} fills it", edits)


def _only_moves(statement: ast.AST, module: str) -> bool:
    """Then it does the same wherever it stands."""
    targets = {ast.unparse(each) for each in getattr(statement, "targets", ())}
    calls = {last_name(each) for each in ast.walk(statement) if isinstance(each, ast.Call)}
    is_simple = isinstance(statement, ast.Expr | ast.Assign) and targets <= {module}
    return is_simple and calls <= {"to_empty", "device", "current_device", "is_available", "eval"}


def _may_fill(statement: ast.stmt, module: str) -> bool:
    calls = (each for each in ast.walk(statement) if isinstance(each, ast.Call))
    return not isinstance(statement, ast.FunctionDef | ast.ClassDef) and any(
        module in _paths_in(each) and last_name(each) not in _FILL_NOTHING for each in calls
    )


def _paths_in(node: ast.AST) -> set[str]:
    return {ast.unparse(each) for each in ast.walk(node) if isinstance(each, ast.Name | ast.Attribute)}


def _bound_in(node: ast.AST) -> set[str]:
    stored = (each for each in ast.walk(node) if isinstance(getattr(each, "ctx", None), ast.Store))
    imported = (each.asname or each.name for each in ast.walk(node) if isinstance(each, ast.alias))
    return {*map(ast.unparse, stored), *imported}
