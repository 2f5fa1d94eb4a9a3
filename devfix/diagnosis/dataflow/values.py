"""What may an expression be? Follows it back through assignments, parameters and returns."""

import ast
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from devfix.diagnosis.dataflow import vocabulary
from devfix.diagnosis.dataflow.calls import argument_for, callees, callers, default_of, returned_by
from devfix.diagnosis.dataflow.narrowing import ruled_out
from devfix.diagnosis.dataflow.variables import writers
from devfix.diagnosis.evidence.code import Code, last_name

Kind = Literal["None", "number", "list", "array", "cpu", "placed", "unknown"]
"""`cpu` is a tensor that is plainly on the CPU, and `placed` one that was sent to a device."""
_BUDGET = 300
_ANNOTATIONS: dict[str, Kind] = {
    **dict.fromkeys(("None", "Optional"), "None"),
    **dict.fromkeys(("float", "int"), "number"),
    "ndarray": "array",
}


@dataclass(frozen=True)
class Value:
    kind: Kind
    node: ast.AST
    """Where it comes from."""
    is_off_path: bool = False
    """It gets here through code that may not have run."""


def sources_of(code: Code, node: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    """One step back: each expression whose value `node` may give, and whether that is a default."""
    match node:
        case ast.IfExp(_, one, other):
            yield from ((one, False), (other, False))
        case ast.BoolOp(_, values):
            yield from (
                (each, False) for each in values if each is values[-1] or not isinstance(each, ast.Name)
            )
        case ast.Name() | ast.Attribute():
            for binder in writers(code, node):
                yield from _given_to(code, binder)
        case ast.Subscript(container, ast.Constant(int(key) | str(key))):
            yield from ((each, False) for each in items_of(code, container, key))
        case ast.Call():
            functions = (each for each in callees(code, node) if each.name != "__init__")
            yield from ((each, False) for function in functions for each in returned_by(code, function))


def items_of(code: Code, container: ast.AST, key: int | str | None, hops: int = 4) -> Iterator[ast.AST]:
    """What a list, tuple or dict is seen to hold under `key`, or under any."""
    match container:
        case ast.List(items) | ast.Tuple(items):
            yield from items if key is None else items[key:][:1] if isinstance(key, int) else ()
        case ast.Dict(keys, values):
            yield from (
                value for each, value in zip(keys, values, strict=True) if getattr(each, "value", None) == key
            )
        case ast.ListComp(item) | ast.GeneratorExp(item):
            yield item
        case _ if hops:
            for source, _ in sources_of(code, container):
                yield from items_of(code, source, key, hops - 1)


def values_of(code: Code, node: ast.AST) -> list[Value]:
    return _Search(code).values(node)


def _given_to(code: Code, binder: ast.AST) -> Iterator[tuple[ast.AST, bool]]:
    parent = code.parent(binder)
    if isinstance(binder, ast.arg):
        given = (argument_for(code, binder, call) for call in callers(code, code.scope_of(binder)))
        yield from ((each, False) for each in given if each)
        if default := default_of(code, binder):
            yield default, True
    elif isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr) and parent.value:
        yield parent.value, False
    elif isinstance(parent, ast.For | ast.comprehension):
        yield from ((each, False) for each in items_of(code, parent.iter, None, 2))
    elif isinstance(parent, ast.Tuple) and isinstance(whole := code.parent(parent), ast.Assign):
        position = next(index for index, each in enumerate(parent.elts) if each is binder)
        yield from ((each, False) for each in items_of(code, whole.value, position, 2))


class _Search:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._known: dict[ast.AST, list[Value]] = {}

    def values(self, node: ast.AST) -> list[Value]:
        if node not in self._known:
            self._known[node] = []
            if len(self._known) < _BUDGET:
                impossible = ruled_out(self._code, node)
                found = [each for each in self._find(node) if each.kind not in impossible]
                self._known[node] = list(dict.fromkeys(found))
        return self._known[node]

    def _find(self, node: ast.AST) -> Iterator[Value]:
        code, sources = self._code, list(sources_of(self._code, node))
        for source, is_default in sources:
            is_off_path = is_default or code.may_not_have_run(source)
            yield from (
                replace(each, is_off_path=each.is_off_path or is_off_path) for each in self.values(source)
            )
        match node:
            case ast.Constant(None):
                yield Value("None", node)
            case ast.Constant(int() | float()) | ast.UnaryOp(operand=ast.Constant()):
                yield Value("number", node)
            case ast.List() | ast.Tuple() | ast.ListComp():
                yield Value("list", node)
            case ast.Name():
                yield from (each for binder in writers(code, node) for each in self._declared(binder))
            case ast.Call() if not sources:
                yield from self._result(node)
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]):
                yield from self._combined([left, right])
            case ast.UnaryOp(_, inner) | ast.Subscript(inner) | ast.Attribute(inner, "data" | "T") if (
                not sources
            ):
                yield from (each for each in self.values(inner) if each.kind in ("array", "cpu", "placed"))

    def _declared(self, binder: ast.AST) -> Iterator[Value]:
        """What an annotation says, and what a loop takes from a tensor or a loader."""
        code = self._code
        if isinstance(binder, ast.arg) and isinstance(
            annotation := binder.annotation, ast.BinOp | ast.Subscript
        ):
            is_union = isinstance(annotation, ast.BinOp) or last_name(annotation.value) in (
                "Optional",
                "Union",
            )
            words = {last_name(each) or str(getattr(each, "value", "")) for each in ast.walk(annotation)}
            yield from (
                Value(kind, binder, True) for word, kind in _ANNOTATIONS.items() if is_union and word in words
            )
        loop = next((each for each in code.ancestors(binder) if isinstance(each, ast.For)), None)
        if loop and code.contains(loop.target, binder):
            yield from (each for each in self.values(loop.iter) if each.kind in ("array", "cpu"))

    def _result(self, call: ast.Call) -> Iterator[Value]:
        name, package = last_name(call), vocabulary.package_of(self._code, call)
        receiver = call.func.value if isinstance(call.func, ast.Attribute) and not package else None
        device = vocabulary.device_given(call)
        if name == "cpu" or vocabulary.says_cpu(device) or name == "DataLoader":
            yield Value("cpu", call)
        elif device or name in ("cuda", "type_as"):
            yield Value("placed", call)
        elif package == "numpy" or name == "numpy":
            yield Value("array", call)
        elif name in ("tolist", "list", "sorted"):
            yield Value("list", call)
        elif name == "item" or (name in vocabulary.GIVES_NUMBER and receiver is None):
            yield Value("number", call)
        elif package == "torch" and name in vocabulary.FACTORIES:
            is_scalar = name == "tensor" and call.args and isinstance(call.args[0], ast.Constant)
            yield Value("unknown" if is_scalar else "cpu", call)
        elif name == "get" and len(call.args) == 1:
            yield Value("None", call, True)
        elif receiver is not None:
            yield from (each for each in self.values(receiver) if each.kind in ("array", "cpu", "placed"))
        elif (package == "torch" or name in ("enumerate", "iter", "next")) and call.args:
            first = call.args[0]
            found = self._combined(first.elts if isinstance(first, ast.List | ast.Tuple) else [first])
            yield from (each for each in found if each.kind in ("cpu", "placed"))

    def _combined(self, operands: list[ast.expr]) -> Iterator[Value]:
        """The result is a number, an array or on the CPU only if each operand may be."""
        options = [self.values(each) for each in operands]
        yield from (each for values in options for each in values if each.kind == "placed")
        lesser: set[Kind] = set()
        for kind in ("number", "array", "cpu"):
            lesser.add(kind)
            if all(any(each.kind in lesser for each in values) for values in options):
                yield from (each for values in options for each in values if each.kind == kind)
