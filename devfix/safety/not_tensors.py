"""`.to()` or `.device` on what may be None, a number, a list or an array."""

import ast
import itertools
from collections.abc import Iterator

from devfix.analysis import vocabulary
from devfix.analysis.calls import callees
from devfix.analysis.code import Code, last_name
from devfix.analysis.narrowing import ruled_out
from devfix.analysis.reach import Occurrence, usages
from devfix.analysis.values.kinds import values_of
from devfix.analysis.values.steps import items_of
from devfix.analysis.variables import readers, statement_of, writers
from devfix.diagnosis.batches import is_host_data
from devfix.diagnosis.uses import uses
from devfix.safety.moved_value import Hazards, MovedValue

_WORDS = {"None": "None", "number": "a number", "list": "a list", "array": "a NumPy array"}
_IN_ARITHMETIC = ("number", "array")
_MAY_SKIP = ast.IfExp | ast.BoolOp | ast.Lambda | ast.ListComp | ast.DictComp | ast.GeneratorExp
_ONLY_TENSORS_HAVE = (
    "numpy",
    "detach",
    "unsqueeze",
    "float",
    "long",
    "to",
    "cpu",
    "permute",
    "expand",
    "size",
    "masked_fill",
)


def hazards(moved: MovedValue) -> Hazards:
    code, effect = moved.code, moved.effect
    if moved.value and effect.how in ("copied", "rebound-before", "rebound-after"):
        accepted = tuple(_WORDS) if effect.is_rebinding else _accepted_at(code, moved.node)
        accepted = tuple(kind for kind in accepted if kind not in effect.spares)
        yield from _may_be(code, moved.value, accepted, moved.label)
        yield from _read_by_key(moved)
        # NumPy takes anything, so a caller that is not seen to give a tensor may well not.
        for value in (
            values_of(code, moved.value).found if effect.device == "cpu" and "list" in accepted else ()
        ):
            if value.kind == "unknown" and value.is_off_path:
                yield value.node, f"{moved.label} comes from here too, and may be no tensor"
    if effect.how == "items-copied" and not effect.name:
        for item in items_of(code, moved.node).found:
            yield from _may_be(code, item, tuple(_WORDS), f"an item of {moved.label}")
    if owner := moved.device_owner:
        text = ast.unparse(owner)
        same = [
            each
            for other_operand in moved.other_operands
            for each in ast.walk(other_operand)
            if ast.unparse(each) == text
        ]
        is_beside = bool(same) and code.scope_of(same[0]) is code.scope_of(owner)
        accepted = _accepted_at(code, same[0]) if is_beside else tuple(_WORDS)
        for read in _sure_reads(code, owner):
            accepted = tuple(kind for kind in accepted if kind in _accepted_at(code, read))
        yield from _may_be(code, owner, accepted, f"`{text}`")


def _sure_reads(code: Code, variable: ast.AST) -> Iterator[ast.Name]:
    """Where the plain statements from the edit on are sure to ask the same value for an attribute."""
    statement = statement_of(code, variable)
    block = getattr(code.parent(statement), "body", [])
    if not isinstance(variable, ast.Name) or statement not in block:
        return
    for each in block[block.index(statement) :]:
        if not isinstance(each, ast.Assign | ast.AugAssign | ast.Expr | ast.Return):
            return
        for read in code.named(variable.id, ast.Name, each):
            is_sure = not any(isinstance(around, _MAY_SKIP) for around in code.ancestors(read))
            is_same = writers(code, read) == writers(code, variable)
            if is_sure and is_same and isinstance(code.parent(read), ast.Attribute):
                yield read


def _read_by_key(moved: MovedValue) -> Hazards:
    """With other data the batch is a dict, if code that did not run takes it for one."""
    code, value = moved.code, moved.value
    if not isinstance(value, ast.Name) or "dict" in moved.effect.spares | ruled_out(code, value):
        return
    further_in = usages(code, map(Occurrence, _reads_further_in(moved)))
    for usage in (*moved.usages, *further_in) if is_host_data(moved.symptom) else ():
        match usage.node:
            case ast.Subscript(ast.Name(), ast.Constant(str())) if usage.kind == "index" and (
                usage.occurrence.is_alias and not code.was_seen(usage.node)
            ):
                yield usage.node, f"this takes {moved.label} for a dict, which has no device"


def _reads_further_in(moved: MovedValue) -> Iterator[ast.AST]:
    """Those of the parameters that the trace shows the value to become, where the source may not."""
    code = moved.code
    inwards = sorted(uses(moved.symptom), key=lambda each: -each.depth)
    from_edit = itertools.dropwhile(lambda each: not each.site.shares_scope(moved.effect.site), inwards)
    for use in itertools.islice(from_edit, 1, None):
        if isinstance(read := code.node_for(use.site, use.written.node), ast.Name):
            for parameter in writers(code, read):
                yield from readers(code, parameter) if isinstance(parameter, ast.arg) else ()


def _may_be(code: Code, node: ast.AST, kinds: tuple[str, ...], label: str) -> Hazards:
    for value in values_of(code, node).found:
        if value.kind in kinds:
            yield value.node, f"{label} may be {_WORDS[value.kind]}, which has no device"


def _accepted_at(code: Code, node: ast.AST) -> tuple[str, ...]:
    """What the original takes there in place of a tensor. Anything else would have failed anyway."""
    parent = code.parent(node)
    call = code.parent(parent) if isinstance(parent, ast.keyword) else parent
    if isinstance(parent, ast.BinOp | ast.Compare | ast.AugAssign):
        return _IN_ARITHMETIC
    if isinstance(parent, ast.Attribute):
        return () if parent.attr in _ONLY_TENSORS_HAVE else ("array",)
    if isinstance(parent, ast.Subscript) and parent.value is node:
        return ("list", "array")
    if isinstance(parent, ast.List | ast.Tuple) and last_name(code.parent(parent)) in ("cat", "stack"):
        return ()
    if not isinstance(call, ast.Call) or callees(code, call) or vocabulary.needs_host(code, call, node):
        return tuple(_WORDS)
    if last_name(call) in vocabulary.FACTORIES:
        return ("number", "list", "array")
    is_optional = node not in call.args[:2] or vocabulary.package_of(code, call) != "torch"
    return ("None",) * (is_optional and node not in call.args[:1]) + ("number",) * (
        last_name(call) in vocabulary.TAKES_NUMBERS
    )
