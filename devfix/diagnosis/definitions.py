"""Follows a variable, an attribute or a call back to the expressions that may have given it its value.

Attributes, string keys and functions are matched by name alone, so an answer may hold too much.
"""

import ast
from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from devfix.analysis import scopes
from devfix.analysis.calls import argument_for, default_of
from devfix.analysis.code import Code, last_name, start_of
from devfix.analysis.variables import always_runs_before

TRANSFERS = ("to", "cuda", "cpu", "type", "type_as", "to_empty")
_SETTERS = ("register_buffer", "register_parameter", "add_module", "setattr", "setdefault")


class Definition(NamedTuple):
    at: ast.AST
    """The code that binds."""
    value: ast.expr


class Definitions:
    def __init__(self, code: Code) -> None:
        self._code = code
        self._found: dict[ast.AST, list[Definition]] = {}

    def of(self, node: ast.AST) -> list[Definition]:
        """One step back. Empty if the project's source does not tell."""
        if node not in self._found:
            self._found[node] = list(self._search(node))
        return self._found[node]

    def behind(
        self, starts: Iterable[ast.AST], inner: Callable[[ast.AST], Iterable[ast.AST]]
    ) -> tuple[set[ast.AST], set[Definition]]:
        """All the expressions and definitions that `starts` come from. `inner` gives the parts to follow."""
        pending, nodes, definitions = list(starts), set[ast.AST](), set[Definition]()
        while pending:
            if (node := pending.pop()) not in nodes:
                nodes.add(node)
                found = self.of(node)
                definitions.update(found)
                pending += [each.value for each in found]
                # To rebind an object is to rebind its fields.
                if not found or field_of(node):
                    pending += inner(node)
        return nodes, definitions

    def callers(self, function: ast.AST) -> list[ast.Call]:
        owner = self._code.parent(function)
        name = last_name(owner if last_name(function) == "__init__" else function)
        calls = self._code.named(name, ast.Call) if name else []
        return [each for each in calls if not self._code.ran_in_torch(each)]

    def _search(self, node: ast.AST) -> Iterator[Definition]:
        match node:
            case ast.Name():
                yield from self._of_variable(node)
            case ast.IfExp(_, body, orelse):
                yield from (Definition(each, each) for each in (body, orelse))
            case ast.BoolOp(_, choices) | ast.Call(ast.Name("max" | "min"), [_, _, *_] as choices):
                yield from (Definition(each, each) for each in choices)
            case ast.Attribute() | ast.Subscript() if field := field_of(node):
                yield from self._of_field(field)
            case ast.Call(ast.Name("getattr"), [_, ast.Constant(str(name)), *_]):
                yield from self._of_field(name)
            case ast.Call() if not self._code.ran_in_torch(node):
                yield from self._returned_by(last_name(node))

    def _returned_by(self, name: str) -> Iterator[Definition]:
        for function in self._code.named(name, ast.FunctionDef):
            for each in ast.walk(function):
                gives = isinstance(each, ast.Return | ast.Yield) and self._code.scope_of(each) is function
                if gives and (value := getattr(each, "value", None)):
                    yield Definition(each, value)

    def _of_field(self, name: str) -> Iterator[Definition]:
        code = self._code
        for attribute in code.named(name, ast.Attribute):
            yield from self._bound_at(attribute)
        for variable in code.named(name, ast.Name):
            if isinstance(code.parent(code.parent(variable) or variable), ast.ClassDef):
                yield from self._bound_at(variable)
        for function in code.named(name, ast.FunctionDef):
            if any(last_name(each).endswith("property") for each in function.decorator_list):
                yield from self._returned_by(name)
        for text in code.strings(name):
            match code.parent(text):
                case ast.Subscript() as item:
                    yield from self._bound_at(item)
                case ast.Dict(keys, values) if text in keys:
                    yield Definition(text, values[keys.index(text)])
                case ast.Call(_, arguments) as call if last_name(call) in _SETTERS and text in arguments[:-1]:
                    yield Definition(call, arguments[arguments.index(text) + 1])
        for keyword in code.named(name, ast.keyword):
            maker = last_name(code.parent(keyword))
            if maker in ("dict", "update", "replace", "_replace") or maker[:1].isupper():
                yield Definition(keyword, keyword.value)

    def _of_variable(self, read: ast.Name) -> Iterator[Definition]:
        code = self._code
        scope = code.scope_of(read)
        home = scopes.home_of(read.id, [*code.ancestors(read)])
        is_shared = isinstance(home, ast.Module) and (
            code.shares_globals(home) or read.id in code.imports_at(home)
        )
        found = [
            definition
            for each in code.named(read.id, ast.Name, None if is_shared else home)
            for definition in self._bound_at(each)
            if (other := scopes.home_of(read.id, [*code.ancestors(each)])) is home
            or (is_shared and isinstance(other, ast.Module))
        ]
        own = [each for each in found if code.scope_of(each.at) is scope]
        latest = max(
            (each for each in own if self._always_precedes(each.at, read)),
            key=lambda each: start_of(each.at),
            default=None,
        )
        if latest is None:
            yield from self._arguments(read.id, home)
        for each in found:
            if each is latest or each not in own or self._may_come_between(each.at, latest, read):
                yield each

    def _always_precedes(self, binding: ast.AST, read: ast.AST) -> bool:
        code = self._code
        if isinstance(binding, ast.comprehension):
            return code.contains(code.parent(binding) or binding, read) and not code.contains(
                binding.iter, read
            )
        if isinstance(binding, ast.AugAssign):
            return False  # It keeps the old value's device, unless that was a number.
        if isinstance(binding, ast.For):
            return any(each in binding.body for each in code.ancestors(read))
        around = set(code.ancestors(read))
        owner = code.parent(binding)
        while isinstance(owner, ast.With) and owner not in around:
            binding, owner = owner, code.parent(owner)
        return always_runs_before(code, binding, read)

    def _may_come_between(self, binding: ast.AST, latest: Definition | None, read: ast.AST) -> bool:
        code = self._code
        if isinstance(binding, ast.comprehension) or (latest and isinstance(latest.at, ast.comprehension)):
            return False
        if (start_of(latest.at) if latest else (0, 0)) <= start_of(binding) <= start_of(read):
            return True
        return any(
            isinstance(loop, ast.For | ast.While)
            and code.contains(loop, binding)
            and not (latest and code.contains(loop, latest.at))
            for loop in code.ancestors(read)
        )

    def _arguments(self, name: str, function: ast.AST) -> Iterator[Definition]:
        parameter = next(iter(scopes.binders(function).get(name, ())), None)
        if isinstance(parameter, ast.arg):
            for call in self.callers(function):
                if value := argument_for(self._code, parameter, call) or default_of(self._code, parameter):
                    yield Definition(call, value)

    def _bound_at(self, node: ast.expr) -> Iterator[Definition]:
        """What this mention of a variable or a field binds it to, if anything."""
        code = self._code
        parent = code.parent(node)
        if not isinstance(getattr(node, "ctx", None), ast.Store):
            # A module moves in place.
            call = parent and code.parent(parent)
            statement = call and code.parent(call)
            is_move = isinstance(parent, ast.Attribute) and parent.attr in TRANSFERS
            if is_move and isinstance(call, ast.Call) and isinstance(statement, ast.Expr):
                yield Definition(statement, call)
            return
        positions: list[int] = []
        while isinstance(parent, ast.Tuple | ast.List | ast.Starred):
            positions.insert(0, 0 if isinstance(parent, ast.Starred) else parent.elts.index(node))
            node, parent = parent, code.parent(parent)
        match parent:
            case (
                ast.Assign(value=value)
                | ast.AugAssign(value=value)
                | ast.AnnAssign(value=ast.expr() as value)
                | ast.NamedExpr(value=value)
                | ast.For(iter=value)
                | ast.comprehension(iter=value)
                | ast.withitem(context_expr=value)
            ):
                is_item = isinstance(parent, ast.For | ast.comprehension)
                yield Definition(parent, _unpacked(value, positions, is_item=is_item))


def _unpacked(value: ast.expr, positions: list[int], *, is_item: bool) -> ast.expr:
    """The part of `value`, or of its items, that goes to one name of a tuple. All of it if unclear."""
    for position in positions:
        match value:
            case ast.Tuple(parts) if not is_item and position < len(parts):
                value = parts[position]
            case ast.Call(ast.Name("zip"), parts) if is_item and position < len(parts):
                value = parts[position]
            case ast.Call(ast.Name("enumerate"), [items, *_]) if is_item and position == 1:
                value = items
            case _:
                break
    return value


def field_of(node: ast.AST) -> str:
    """`best` for `tracker.best` and for `state["best"]`."""
    match node:
        case ast.Attribute(_, name) | ast.Subscript(_, ast.Constant(str(name))):
            return name
    return ""


def parts_of(node: ast.AST) -> list[ast.expr]:
    """The expressions inside `node` whose device its value may have."""
    match node:
        case ast.Attribute(value) | ast.Subscript(value):
            return [value]
        case ast.Call(function, arguments, keywords):
            receiver = [function.value if isinstance(function, ast.Attribute) else function]
            return [*receiver, *arguments, *(each.value for each in keywords)]
        case ast.Dict(_, values):
            return values
        case ast.DictComp(value=value) | ast.ListComp(value) | ast.SetComp(value) | ast.GeneratorExp(value):
            return [value]
    return [each for each in ast.iter_child_nodes(node) if isinstance(each, ast.expr)]
