"""What kind of value may an expression be: None, a number, a list, an array, or a tensor and where?"""

import ast
import functools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from devfix.analysis import vocabulary
from devfix.analysis.calls import keyword
from devfix.analysis.code import Code, last_name
from devfix.analysis.narrowing import ruled_out
from devfix.analysis.options import options_named
from devfix.analysis.values.gaps import Reason
from devfix.analysis.values.steps import fields_named, is_default, items_of, sources_of
from devfix.analysis.values.walk import Answer, Walk
from devfix.analysis.variables import writers

Kind = Literal["None", "number", "list", "array", "cpu", "placed", "unknown"]
"""`cpu` is a tensor that is plainly on the CPU, and `placed` one that was sent to a device."""
_ANNOTATIONS: dict[str, Kind] = {
    **dict.fromkeys(("None", "Optional"), "None"),
    **dict.fromkeys(("float", "int"), "number"),
    **dict.fromkeys(("list", "List", "Sequence"), "list"),
    "ndarray": "array",
}


@dataclass(frozen=True)
class Value:
    kind: Kind
    node: ast.AST
    """Where it comes from."""
    is_off_path: bool = False
    """It gets here through code that may not have run."""


@functools.lru_cache(maxsize=2**16)
def values_of(code: Code, node: ast.AST) -> Answer[Value]:
    return _Kinds(code).answer(node)


class _Kinds(Walk[Value]):
    MOST_STEPS = MOST_DEPTH = 149

    def _find(self, node: ast.AST) -> Iterator[Value]:
        impossible = ruled_out(self._code, node)
        found = [*self._from_sources(node), *self._from_syntax(node)]
        if not found or any(each.kind == "unknown" and each.node is node for each in found):
            self._give_up(Reason.EXPRESSION, node)
        if any(each.kind in impossible for each in found):
            self._give_up(Reason.TEST, node)
        yield from (each for each in found if each.kind not in impossible)

    def _only(self, node: ast.AST, *kinds: Kind) -> list[Value]:
        """For an operation whose result is known for these kinds alone."""
        values = self.values(node)
        if any(each.kind not in kinds for each in values):
            self._give_up(Reason.EXPRESSION, node)
        return [each for each in values if each.kind in kinds]

    def _from_sources(self, node: ast.AST) -> Iterator[Value]:
        code, sources = self._code, sources_of(self._code, node)
        self._gave_up += sources.gave_up
        for source in sources.found:
            is_off_path = is_default(code, source, node) or code.may_not_have_run(source)
            if is_off_path and isinstance(code.parent(source), ast.Call) and not self.values(source):
                yield Value("unknown", source, is_off_path=True)
            yield from (
                replace(each, is_off_path=each.is_off_path or is_off_path) for each in self.values(source)
            )

    def _from_syntax(self, node: ast.AST) -> Iterator[Value]:
        code, sources = self._code, sources_of(self._code, node).found
        match node:
            case ast.Constant(None):
                yield Value("None", node)
            case ast.Constant(int() | float()) | ast.UnaryOp(operand=ast.Constant()):
                yield Value("number", node)
            case ast.List() | ast.Tuple() | ast.ListComp():
                yield Value("list", node)
            case ast.Name():
                yield from (each for binder in writers(code, node) for each in self._declared(binder))
            case ast.Attribute(_, name) if name not in ("data", "T"):
                yield from (
                    each for field in fields_named(code, name) for each in _annotated(field, field.annotation)
                )
                numeric = (each for each in options_named(code, name) if each.type in ("int", "float"))
                yield from (Value("number", each.call) for each in numeric)
            case ast.Call(ast.Attribute(_, "get"), [_]):
                yield Value("None", node, True)
            case ast.Call() if not sources:
                yield from self._result(node)
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
                yield from self._combined([left, right])
            case ast.UnaryOp(_, inner) | ast.Subscript(inner) | ast.Attribute(inner) if not sources:
                yield from self._only(inner, "array", "cpu", "placed")

    def _declared(self, binder: ast.AST) -> Iterator[Value]:
        """What an annotation says, and what a loop takes from a tensor, a loader or a JSON file."""
        code = self._code
        if isinstance(binder, ast.arg):
            yield from _annotated(binder, binder.annotation)
        loop = next(
            (each for each in code.ancestors(binder) if isinstance(each, ast.For | ast.comprehension)), None
        )
        if loop and code.contains(loop.target, binder):
            yield from self._only(loop.iter, "array", "cpu")
            if "json" in map(last_name, ast.walk(loop.iter)) or last_name(loop.iter) in ("range", "tolist"):
                yield Value("number", loop.iter, code.may_not_have_run(loop.iter))

    def _result(self, call: ast.Call) -> Iterator[Value]:
        name, package = last_name(call), vocabulary.package_of(self._code, call)
        receiver = call.func.value if isinstance(call.func, ast.Attribute) and not package else None
        device = vocabulary.device_given(call)
        if destination := keyword(call, "out"):
            yield from self.values(destination)
        elif name == "cpu" or vocabulary.says_cpu(device) or name == "DataLoader":
            yield Value("cpu", call)
        elif device or name in ("cuda", "type_as"):
            yield Value("placed", call)
        elif package == "numpy" or name == "numpy":
            yield Value("array", call)
        elif name in ("tolist", "sorted", "tuple") or package == "json":
            yield Value("list", call)
        elif name == "item" or (name in vocabulary.GIVES_NUMBER and receiver is None):
            yield Value("number", call)
        elif name == "Parameter":
            yield Value("unknown", call)  # It goes wherever its module does.
        elif package == "torch" and name in vocabulary.FACTORIES:
            is_scalar = name == "tensor" and call.args and isinstance(call.args[0], ast.Constant)
            may_get_device = any(each.arg is None for each in call.keywords)
            yield Value("unknown" if is_scalar or may_get_device else "cpu", call)
        elif name in ("zip", "list", "enumerate", "iter", "next", "deepcopy") and call.args:
            yield from self._only(call.args[0], "cpu", "placed")
        elif receiver is not None and name not in vocabulary.ENDS_TENSOR:
            yield from self._only(receiver, "array", "cpu", "placed")
        elif package == "torch" and call.args:
            items = items_of(self._code, call.args[0]).found if name in ("cat", "stack") else []
            # Most of torch's functions give a tensor where their first operand is, but not all.
            self._give_up(Reason.CALL, call)
            yield from (each for item in items or call.args[:1] for each in self._only(item, "cpu", "placed"))
            if name in vocabulary.PRODUCTS:
                yield from (
                    each for arg in call.args[1:] for each in self.values(arg) if each.kind == "placed"
                )

    def _combined(self, operands: list[ast.expr]) -> Iterator[Value]:
        """The result is a number, an array or on the CPU only if each operand may be."""
        options = [self._only(each, "number", "array", "cpu", "placed") for each in operands]
        yield from (each for values in options for each in values if each.kind == "placed")
        lesser: set[Kind] = set()
        for kind in ("number", "array", "cpu"):
            lesser.add(kind)
            if all(any(each.kind in lesser for each in values) for values in options):
                yield from (each for values in options for each in values if each.kind == kind)


def _annotated(node: ast.AST, annotation: ast.expr | None) -> Iterator[Value]:
    """Only a union counts, since a tensor is often passed where the annotation says `float`."""
    is_union = isinstance(annotation, ast.BinOp) or last_name(getattr(annotation, "value", None)) in (
        "Optional",
        "Union",
    )
    if annotation and is_union:
        members = [annotation.slice] if isinstance(annotation, ast.Subscript) else [annotation]
        words = {last_name(annotation.value)} if isinstance(annotation, ast.Subscript) else set()
        while members:
            match member := members.pop():
                case ast.BinOp(left, _, right):
                    members += [left, right]
                case ast.Tuple(items):
                    members += items
                case _:
                    words.add(
                        last_name(member.value if isinstance(member, ast.Subscript) else member)
                        or ast.unparse(member)
                    )
        yield from (Value(kind, node, True) for word, kind in _ANNOTATIONS.items() if word in words)
