"""A function of `torch.cuda` is called while the program runs on the CPU.

The fix skips a command unless the device is a GPU. A question such as "is this card recent enough?" is
answered with no.
"""

import ast
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.calls import default_of, returned_by
from devfix.analysis.code import Code, last_name
from devfix.analysis.variables import statement_of, writers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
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
splice = codemods.splice


def propose(symptom: Symptom) -> Iterator[Proposal]:
    for site, node in list(symptom.nodes())[:1]:
        if site.call and isinstance(node, ast.Call) and "cuda." in ast.unparse(node.func):
            yield from (Proposal(_MESSAGE, each) for each in _rewrites(symptom.code, site, site.call, node))
    if symptom.mismatch.kind == "not-a-gpu":
        yield Proposal(_MESSAGE, choices=('Make this call only `if device.type == "cuda"`.',))


def _rewrites(code: Code, site: Site, call: cst.Call, node: ast.Call) -> Iterator[Rewrite]:
    source, line, device = site.source, splice.own_line(site.source, call), _cpu_given(code, site, node)
    choices = codemods.availability.Choices(source, call, codemods.availability.Fallback())
    if device:
        kind = f"{choices.spell('torch.device')}({device}).type"
        is_gpu, is_other = (source.quoted(f'{kind} {each} "cuda"', call) for each in ("==", "!="))
    else:
        is_gpu, is_other = choices.has_gpu, f"not {choices.has_gpu}"
    if device and line and isinstance(source.parent(call), cst.Expr):
        yield Rewrite(site, "Call it only for a GPU", splice.under_if(source, line, is_gpu) + choices.imports)
    if last_name(node) not in _ABOUT_THE_CARD:
        return
    test = next((each for each in code.ancestors(node) if isinstance(each, ast.Compare | ast.stmt)), None)
    function, comparison = code.scope_of(node), source.enclosing(call, cst.Comparison)
    if comparison and test and _asks_for_enough(test):
        is_negated = isinstance(code.parent(test), ast.UnaryOp)
        edits = splice.surround(source, comparison, "(" * is_negated + f"{is_gpu} and ", ")" * is_negated)
        yield Rewrite(site, "Ask only a GPU", edits + choices.imports)
    elif line and code.parent(statement_of(code, node)) is function and _only_answers(code, function):
        step = source.module.default_indent
        edits = splice.insert_before(source, line, f"if {is_other}:", f"{step}return False")
        yield Rewrite(site, "Answer no where it is not a GPU", edits + choices.imports)


def _cpu_given(code: Code, site: Site, call: ast.Call) -> str:
    """The argument that named the CPU, unless it may also be None, for the current GPU."""
    for given in (*call.args[:1], *(each.value for each in call.keywords if each.arg == "device")):
        binding = site.bindings.get(ast.unparse(given))
        binders = writers(code, given) if isinstance(given, ast.Name) else []
        defaults = (default_of(code, each) for each in binders if isinstance(each, ast.arg))
        may_be_none = any(getattr(each, "value", 0) is None for each in defaults)
        if binding and (binding.kind, binding.device) == ("device", "cpu") and not may_be_none:
            return binding.expression
    return ""


def _asks_for_enough(test: ast.AST) -> bool:
    return isinstance(test, ast.Compare) and all(isinstance(each, ast.GtE | ast.Gt) for each in test.ops)


def _only_answers(code: Code, function: ast.AST) -> bool:
    """Whether it gives True only for a card that is good enough."""
    results = [part for each in returned_by(code, function) for part in getattr(each, "values", [each])]
    asked = [each for each in results if getattr(each, "value", None) is not False]
    return bool(asked) and all(map(_asks_for_enough, asked))
