"""Who else uses a value? Follows it, and what is computed from it, forwards through the project."""

import ast
import builtins
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from typing import Literal

from devfix.analysis import vocabulary
from devfix.analysis.calls import callees, callers, parameter_for
from devfix.analysis.code import Code, last_name
from devfix.analysis.values.kinds import values_of
from devfix.analysis.values.steps import fields_named, items_of, key_in
from devfix.analysis.variables import readers, writers

_BUDGET = 300
_ANY = None
_COLLECTIVES = ("all_reduce", "broadcast", "recv", "reduce")
Key = int | str | None


@dataclass(frozen=True)
class Occurrence:
    """An expression that gives the value, or something computed from it."""

    node: ast.AST
    is_alias: bool = True
    """It has the value's own memory."""
    is_off_path: bool = False
    inside: tuple[Key, ...] = ()
    """The value is an item of it, under these keys, outermost last."""
    calls: tuple[ast.Call, ...] = ()
    """The calls that it was passed into, and that a `return` goes back to."""


@dataclass(frozen=True)
class Usage:
    kind: Literal["write", "host", "combine", "index", "call", "store", "save"]
    node: ast.AST
    occurrence: Occurrence
    other_operands: tuple[ast.AST, ...] = ()
    """For `call`, the arguments that the value is called with."""


def usages(
    code: Code,
    starts: Iterable[Occurrence],
    ends_at: Callable[[ast.AST], bool] = lambda _: False,
    copies_at: Callable[[ast.Subscript], bool] = lambda _: False,
) -> Iterator[Usage]:
    """`ends_at` tells the operations whose result is not to be followed.

    `copies_at` tells the same of subscripts, which are otherwise taken for a view or for a slot in a list.
    """
    pending, seen = list(starts), set[object]()
    while pending and len(seen) < _BUDGET:
        occurrence = pending.pop(0)
        if (
            state := (occurrence.node, occurrence.is_alias, occurrence.is_off_path, occurrence.inside)
        ) in seen:
            continue
        seen.add(state)
        for found in _Step(code, occurrence, copies_at).take():
            if isinstance(found, Usage):
                yield found
            elif found.is_alias or found.inside or not ends_at(found.node):
                pending.append(found)


class _Step:
    """What the code directly around one occurrence does with it."""

    def __init__(
        self, code: Code, occurrence: Occurrence, copies_at: Callable[[ast.Subscript], bool]
    ) -> None:
        self._code, self._occurrence, self._node = code, occurrence, occurrence.node
        self._copies_at = copies_at

    def take(self) -> Iterator[Occurrence | Usage]:
        code, node, inside = self._code, self._node, self._occurrence.inside
        match parent := code.parent(node):
            case ast.Assign(targets, value) if value is node:
                yield from (each for target in targets for each in self._stored(target, inside))
            case ast.AnnAssign(target, value=value) | ast.NamedExpr(target, value) if value is node:
                yield from self._stored(target, inside)
            case ast.For(target, items) | ast.comprehension(target, items) if items is node:
                yield from self._stored(target, inside[:-1])
            case ast.AugAssign(target, _, value):
                if node is target and self._occurrence.is_alias and not inside:
                    yield Usage("write", parent, self._occurrence)
                yield Usage("combine", parent, self._occurrence, (value if node is target else target,))
            case ast.Return() | ast.Yield():
                yield from self._returned(
                    parent, (*inside, _ANY) if isinstance(parent, ast.Yield) else inside
                )
            case ast.Tuple(items) | ast.List(items):
                yield self._to(
                    parent, inside=(*inside, next(i for i, each in enumerate(items) if each is node))
                )
            case ast.Dict(keys, values) if node in values:
                key = next(each for each, value in zip(keys, values, strict=True) if value is node)
                yield self._to(parent, inside=(*inside, key_in(key)))
            case ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                yield self._to(parent, inside=(*inside, _ANY))
            case ast.IfExp(test) if node is not test:
                yield self._to(parent)
            case ast.BoolOp():
                yield self._to(parent)
            case ast.UnaryOp():
                yield self._to(parent, is_alias=False)
            case ast.BinOp(left, _, right) | ast.Compare(left, _, [right]) if not inside:
                yield Usage("combine", parent, self._occurrence, (right if node is left else left,))
                yield self._to(parent, is_alias=False)
            case ast.Subscript():
                yield from self._indexed(parent)
            case ast.Attribute():
                yield from self._member(parent)
            case ast.keyword(name) if isinstance(call := code.parent(parent), ast.Call):
                if name == "out" and self._occurrence.is_alias:
                    yield Usage("write", call, self._occurrence)
                yield from self._passed(call)
            case ast.Call(function) if function is node:
                yield Usage("call", parent, self._occurrence, tuple(parent.args))
                yield self._to(parent, is_alias=False)
            case ast.Call():
                yield from self._passed(parent)

    def _to(self, node: ast.AST, **changes: object) -> Occurrence:
        is_off_path = self._occurrence.is_off_path or self._code.may_not_have_run(node)
        return replace(self._occurrence, node=node, is_off_path=is_off_path, **changes)  # type: ignore[arg-type]

    def _stored(self, target: ast.AST, inside: tuple[Key, ...]) -> Iterator[Occurrence | Usage]:
        match target:
            case ast.Tuple(items) | ast.List(items):
                for index, item in enumerate(items):
                    if not inside or inside[-1] in (index, _ANY):
                        yield from self._stored(item, inside[:-1])
            case ast.Name() | ast.Attribute():
                if isinstance(target, ast.Attribute):
                    yield Usage("store", target, self._occurrence)
                yield from (self._to(each, inside=inside) for each in readers(self._code, target))
            case ast.Subscript(container, key) if not self._copies_at(target):
                yield from self._put_into(container, (*inside, key_in(key)), target)

    def _put_into(
        self, container: ast.AST, inside: tuple[Key, ...], at: ast.AST
    ) -> Iterator[Occurrence | Usage]:
        kinds = {each.kind for each in values_of(self._code, container).found}
        if "array" in kinds:
            yield Usage("host", at, self._occurrence)
        elif not kinds & {"cpu", "placed"} and isinstance(container, ast.Name | ast.Attribute):
            code, binders = self._code, writers(self._code, container)
            if any(
                isinstance(each, ast.Attribute) or code.scope_of(each) is not code.scope_of(at)
                for each in binders
            ):
                yield Usage("store", at, self._occurrence)
            reads = (each for binder in binders for each in readers(code, binder))
            yield from (self._to(each, inside=inside) for each in reads if each is not container)

    def _returned(self, statement: ast.AST, inside: tuple[Key, ...]) -> Iterator[Occurrence | Usage]:
        code, calls = self._code, self._occurrence.calls
        function = code.scope_of(statement)
        decorators = " ".join(map(last_name, getattr(function, "decorator_list", ())))
        if "cache" in decorators:
            yield Usage("store", statement, self._occurrence)
        if vocabulary.runs_in_loader(code, statement):
            yield Usage("host", statement, self._occurrence)
        elif "property" in decorators:
            yield from (
                self._to(each, inside=inside) for each in code.named(last_name(function), ast.Attribute)
            )
        elif calls and function in callees(code, calls[-1]):
            yield self._to(calls[-1], calls=calls[:-1], inside=inside)
        else:
            yield from (self._to(each, calls=(), inside=inside) for each in callers(code, function))

    def _indexed(self, subscript: ast.Subscript) -> Iterator[Occurrence | Usage]:
        inside = self._occurrence.inside
        if subscript.value is not self._node:
            yield Usage("combine", subscript, self._occurrence, (subscript.value,))
        elif inside:
            is_slice, key = isinstance(subscript.slice, ast.Slice), key_in(subscript.slice)
            if is_slice or _ANY in (key, inside[-1]) or key == inside[-1]:
                yield self._to(subscript, inside=inside if is_slice else inside[:-1])
        elif not isinstance(subscript.ctx, ast.Store):
            yield Usage("index", subscript, self._occurrence)
            if not self._copies_at(subscript):
                yield self._to(subscript)
        elif self._occurrence.is_alias:
            yield Usage("write", subscript, self._occurrence)

    def _member(self, attribute: ast.Attribute) -> Iterator[Occurrence | Usage]:
        name, call, occurrence = attribute.attr, self._code.parent(attribute), self._occurrence
        if not isinstance(call, ast.Call) or call.func is not attribute:
            if name not in vocabulary.ENDS_TENSOR:
                yield self._to(attribute)
        elif occurrence.inside:
            if name in ("values", "items", "get", "pop", "copy"):
                opened = {"items": (1, _ANY), "values": (_ANY,), "copy": occurrence.inside[-1:]}.get(name, ())
                yield self._to(call, inside=(*occurrence.inside[:-1], *opened))
        elif name in ("cpu", "cuda", "type_as") or vocabulary.device_given(call):
            return
        elif name not in vocabulary.ENDS_TENSOR:
            if vocabulary.needs_host(self._code, call, self._node):
                yield Usage("host", call, occurrence)
            if vocabulary.writes_in_place(name) and occurrence.is_alias:
                yield Usage("write", call, occurrence)
            if name not in vocabulary.TAKES_ANY_DEVICE:
                yield Usage("combine", call, occurrence, _arguments(call))
            yield self._to(
                call, is_alias=occurrence.is_alias and name in vocabulary.VIEWS | {"eval", "train"}
            )

    def _passed(self, call: ast.Call) -> Iterator[Occurrence | Usage]:
        code, occurrence, name = self._code, self._occurrence, last_name(call)
        package = vocabulary.package_of(code, call)
        receiver = call.func.value if isinstance(call.func, ast.Attribute) and not package else None
        fields = list(_fields_given(code, call, self._node))
        for field in fields:
            yield from (self._to(each) for each in code.named(field, ast.Attribute))
        if functions := callees(code, call):
            parameters = (parameter_for(code, each, call, self._node) for each in functions)
            reads = (read for each in parameters if each for read in readers(code, each))
            yield from (self._to(each, calls=(*occurrence.calls[-3:], call)) for each in reads)
            return
        if fields:
            return  # A record only holds its fields side by side, and computes nothing from them.
        is_first = self._node in call.args[:1]
        is_writer = vocabulary.writes_in_place(name) or name in ("copyto", "fill_diagonal", "shuffle")
        is_writer |= name in _COLLECTIVES or any(
            each.arg == "inplace" and ast.unparse(each.value) != "False" for each in call.keywords
        )
        if package and is_first and occurrence.is_alias and is_writer:
            yield Usage("write", call, occurrence)
        if name in ("append", "extend") and receiver:
            yield from self._put_into(
                receiver, occurrence.inside if name == "extend" else (*occurrence.inside, _ANY), call
            )
        elif vocabulary.needs_host(code, call, self._node):
            yield Usage("host", call, occurrence)
            if name in vocabulary.SHARING:
                yield self._to(call)
        elif name in ("zip", "enumerate"):
            position = (
                1
                if name == "enumerate"
                else next((i for i, a in enumerate(call.args) if a is self._node), _ANY)
            )
            yield self._to(call, inside=(*occurrence.inside[:-1], position, _ANY))
        elif name in ("list", "tuple", "reversed", "sorted", "iter", "deepcopy"):
            yield self._to(call, is_alias=occurrence.is_alias and name != "deepcopy")
        elif name in ("save", "dump") and package in ("torch", "pickle"):
            yield Usage("save", call, occurrence)
        elif name == "dict" and isinstance(keyword := code.parent(self._node), ast.keyword):
            yield self._to(call, inside=(*occurrence.inside, keyword.arg))
        elif (
            name not in vocabulary.TAKES_ANY_DEVICE
            and not vocabulary.device_given(call)
            and (package == "torch" or receiver or name == "sum")
        ):
            own = [
                self._node,
                *(
                    self._node.elts[key]
                    for key in occurrence.inside[-1:]
                    if isinstance(key, int) and isinstance(self._node, ast.List | ast.Tuple)
                ),
            ]
            others = (*([receiver] if receiver else []), *_arguments(call))
            if occurrence.inside[-1:] == (_ANY,):
                others += tuple(items_of(code, self._node).found)
            yield Usage("combine", call, occurrence, tuple(each for each in others if each not in own))
            yield self._to(call, is_alias=occurrence.is_alias and name in vocabulary.SHARING, inside=())
        elif isinstance(call.func, ast.Name) and name not in vars(builtins):
            yield Usage(
                "combine",
                call,
                occurrence,
                (call.func, *(each for each in _arguments(call) if each is not self._node)),
            )


def _fields_given(code: Code, call: ast.Call, argument: ast.AST) -> Iterator[str]:
    """The field of a dataclass or a named tuple that the argument becomes."""
    if last_name(call) in ("_replace", "replace"):
        named = (each.arg for each in call.keywords if each.arg and each.value is argument)
        yield from (name for name in named if any(fields_named(code, name)))
    for owner in code.named(last_name(call), ast.ClassDef) if last_name(call)[:1].isupper() else ():
        fields = [last_name(each.target) for each in owner.body if isinstance(each, ast.AnnAssign)]
        given = [*zip(fields, call.args, strict=False), *((each.arg, each.value) for each in call.keywords)]
        yield from (name for name, value in given if value is argument and name and name in fields)


def _arguments(call: ast.Call) -> tuple[ast.AST, ...]:
    """With the items of a list in its place, as `cat` takes them."""
    given = (*call.args, *(each.value for each in call.keywords))
    return tuple(
        item for each in given for item in (each.elts if isinstance(each, ast.List | ast.Tuple) else [each])
    )
