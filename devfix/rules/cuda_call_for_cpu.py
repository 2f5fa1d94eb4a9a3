"""A function of `torch.cuda` is called while the program runs on the CPU.

The fix skips a command unless the device is a GPU. A question such as "is this card recent enough?" is
answered with no.
"""

import ast
from collections.abc import Iterator
from typing import NamedTuple

import libcst as cst

from devfix.analysis.calls import default_of, returned_by
from devfix.analysis.code import Code, last_name
from devfix.analysis.cuda import every_run
from devfix.analysis.cuda.layout import fallback_for
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.programs import Project
from devfix.analysis.variables import statement_of, writers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.findings.model import Proof
from devfix.fixes.cuda_uses import project_around
from devfix.fixes.cuda_uses.proof import doubt_about_handlers, unknown
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
ERRORS = ("no-gpu", "not-a-gpu")
EXAMPLE = """
def has_fast_bf16(device):
+    if torch.device(device).type != "cuda":
+        return False
    card = torch.cuda.get_device_properties(device)
    return card.major >= 8

has_fast_bf16(torch.device("cpu"))
"""
_MESSAGE = "this is for a GPU, and the program runs on the CPU"
_ABOUT_THE_CARD = ("get_device_properties", "get_device_capability", "is_bf16_supported")
_ONLY_WHERE_IT_FAILED = Proof("proved", "the call is left out only where it failed")
splice = codemods.splice


class _Test(NamedTuple):
    """As code, whether the call is for a GPU, and the opposite."""

    is_gpu: str
    is_other: str
    imports: list[codemods.Edit]
    proof: Proof


def propose(symptom: Symptom) -> Iterator[Proposal]:
    for site, _ in list(symptom.nodes())[:1]:
        project = project_around(symptom.evidence, site)
        node = project.code.node_for(site, site.node)
        if site.call and isinstance(node, ast.Call) and "cuda." in ast.unparse(node.func):
            yield from (Proposal(_MESSAGE, each) for each in _rewrites(project, site, site.call, node))
    if symptom.mismatch.kind == "not-a-gpu":
        yield Proposal(_MESSAGE, choices=('Make this call only `if device.type == "cuda"`.',))


def _rewrites(project: Project, site: Site, call: cst.Call, node: ast.Call) -> Iterator[Rewrite]:
    device, fallback = _cpu_given(project.code, site, node), fallback_for(project, site.path)
    proof = next(doubt_about_handlers(project, node), _ONLY_WHERE_IT_FAILED)
    choices = codemods.availability.Choices(site.source, call, fallback)
    if device is None:
        tests = choices.has_gpu, choices.lacks_gpu
        yield from _skipping(project, site, node, _Test(*tests, choices.imports, proof), is_for_device=False)
        return
    text, is_device = ast.unparse(device), every_run.kinds_of(project, device) <= {"name", "device"}
    kind = f"{choices.spell('torch.device')}({text}).type"
    doubt = unknown(project, device, f"`{text}` may be None or -1, which `torch.device` refuses")
    by_type = _Test(f'{kind} == "cuda"', f'{kind} != "cuda"', choices.imports, proof if is_device else doubt)
    yield from _skipping(project, site, node, by_type, is_for_device=True)
    if not is_device:
        by_name = _Test(f'str({text}) != "cpu"', f'str({text}) == "cpu"', [], proof)
        yield from _skipping(project, site, node, by_name, is_for_device=True)


def _skipping(
    project: Project, site: Site, node: ast.Call, test: _Test, *, is_for_device: bool
) -> Iterator[Rewrite]:
    code, source, call = project.code, site.source, site.node
    line, is_gpu = splice.own_line(source, call), source.quoted(test.is_gpu, call)

    def rewrite(title: str, edits: list[codemods.Edit], skipped: ast.AST) -> Rewrite:
        is_always_made = set(conditions_of(code, node)) <= set(conditions_of(code, skipped))
        doubt = unknown(
            project, node, "the original does not always make this call here, so it may have worked"
        )
        return Rewrite(site, title, edits + test.imports, proof=test.proof if is_always_made else doubt)

    if is_for_device and line and isinstance(source.parent(call), cst.Expr):
        yield rewrite("Call it only for a GPU", splice.under_if(source, line, is_gpu), node)
    if last_name(node) not in _ABOUT_THE_CARD:
        return
    asked = next((each for each in code.ancestors(node) if isinstance(each, ast.Compare | ast.stmt)), None)
    function, comparison = code.scope_of(node), source.enclosing(call, cst.Comparison)
    statement = statement_of(code, node)
    if comparison and asked and _asks_for_enough(asked):
        is_negated = isinstance(code.parent(asked), ast.UnaryOp)
        edits = splice.surround(source, comparison, "(" * is_negated + f"{is_gpu} and ", ")" * is_negated)
        yield rewrite("Ask only a GPU", edits, asked)
    elif line and code.parent(statement) is function and _only_answers(code, function):
        step, is_other = source.module.default_indent, source.quoted(test.is_other, call)
        edits = splice.insert_before(source, line, f"if {is_other}:", f"{step}return False")
        yield rewrite("Answer no where it is not a GPU", edits, statement)


def _cpu_given(code: Code, site: Site, call: ast.Call) -> ast.expr | None:
    """The argument that named the CPU, unless it may also be None, for the current GPU."""
    for given in (*call.args[:1], *(each.value for each in call.keywords if each.arg == "device")):
        binding = site.bindings.get(ast.unparse(given))
        binders = writers(code, given) if isinstance(given, ast.Name) else []
        defaults = (default_of(code, each) for each in binders if isinstance(each, ast.arg))
        may_be_none = any(getattr(each, "value", 0) is None for each in defaults)
        if binding and (binding.kind, binding.device) == ("device", "cpu") and not may_be_none:
            return given
    return None


def _asks_for_enough(test: ast.AST) -> bool:
    return isinstance(test, ast.Compare) and all(isinstance(each, ast.GtE | ast.Gt) for each in test.ops)


def _only_answers(code: Code, function: ast.AST) -> bool:
    """Whether it gives True only for a card that is good enough."""
    results = [part for each in returned_by(code, function) for part in getattr(each, "values", [each])]
    asked = [each for each in results if getattr(each, "value", None) is not False]
    return bool(asked) and all(map(_asks_for_enough, asked))
