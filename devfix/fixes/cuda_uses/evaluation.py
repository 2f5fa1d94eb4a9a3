"""What a setting comes to on a machine with a GPU, with every option at its default."""

import ast
import functools
import re
from collections.abc import Iterator
from typing import NamedTuple

from devfix.analysis.calls import argument_for, callees, callers, default_of, returned_by
from devfix.analysis.code import last_name
from devfix.analysis.provenance import fields_named, items_of
from devfix.analysis.variables import is_on_self, writers
from devfix.common.device_names import GPU
from devfix.fixes.cuda_uses.origins import has_stars
from devfix.fixes.cuda_uses.project import Project

UNKNOWN = ...
SOME_INDEX = range(0)
"""Stands for an integer whose value the source does not tell."""
_BUDGET = 300
_RANK = re.compile(r"(^|_)rank$", re.IGNORECASE)
_GPU_STRING = re.compile(rf"{GPU}(?::(\d+|\{{.+\}}))?")


class Value(NamedTuple):
    value: object
    """A device is its name. An index that is worked out is kept as code: `cuda:{args.gpu}`."""
    origin: ast.AST


def index_of(value: object) -> str | None:
    """None for what names no GPU, and an empty string for the current one."""
    match = _GPU_STRING.fullmatch(value) if isinstance(value, str) else None
    return (match[1] or "").strip("{}") if match else None


def is_index(value: object) -> bool:
    return value is SOME_INDEX or type(value) is int


def spelled(node: ast.AST | None) -> str | None:
    """A string, or one that is put together from `cuda:` and an index."""
    match node:
        case ast.Constant(str(text)):
            return text
        case (
            ast.JoinedStr([ast.Constant("cuda:"), ast.FormattedValue(index)])
            | ast.BinOp(ast.Constant("cuda:%d" | "cuda:%s" | "cuda:%i"), ast.Mod(), index)
            | ast.BinOp(ast.Constant("cuda:"), ast.Add(), ast.Call(ast.Name("str"), [index]) | index)
            | ast.Call(ast.Attribute(ast.Constant("cuda:{}" | "cuda:{0}" | "cuda:{:d}"), "format"), [index])
        ):
            return on_index(index)
    return None


def on_index(index: ast.AST) -> str:
    if isinstance(index, ast.Call) and last_name(index) == "current_device":
        return GPU
    return f"{GPU}:{index.value!s}" if isinstance(index, ast.Constant) else f"{GPU}:{{{ast.unparse(index)}}}"


@functools.lru_cache(maxsize=2**14)
def evaluate(project: Project, node: ast.AST) -> tuple[Value, ...]:
    """Everything that it may be. There is always at least one value, if only `UNKNOWN`."""
    return tuple(Evaluation(project).values(node)) or (Value(UNKNOWN, node),)


def option_named(call: ast.Call) -> str:
    """The attribute that an `add_argument` fills."""
    flags = [
        each.value for each in call.args if isinstance(each, ast.Constant) and isinstance(each.value, str)
    ]
    flags = [each for each in flags if each.startswith("--")] or flags
    named = spelled(keyword(call, "dest")) or next(iter(flags), "")
    return named.lstrip("-").replace("-", "_")


def keyword(call: ast.Call, *names: str) -> ast.expr | None:
    return next((each.value for each in call.keywords if each.arg in names), None)


class Evaluation:
    def __init__(self, project: Project) -> None:
        self._project, self._code = project, project.code
        self._open: set[ast.AST] = set()
        self._steps = 0

    def values(self, node: ast.AST) -> list[Value]:
        self._steps += 1
        if node in self._open:
            return []
        if self._steps > _BUDGET or len(self._open) > 30:
            return [Value(UNKNOWN, node)]
        self._open.add(node)
        found = list(self._find(node))
        self._open.remove(node)
        return found

    def _find(self, node: ast.AST) -> Iterator[Value]:
        called = self._project.called(node)
        match node:
            case _ if (text := spelled(node)) is not None:
                yield Value(text, node)
            case ast.Constant(value):
                yield Value(value, node)
            case ast.UnaryOp(ast.USub(), ast.Constant(int(number))):
                yield Value(-number, node)
            case ast.IfExp(test, body, orelse):
                truth = self._truth(test)
                for side in (body, orelse) if truth is None else (body if truth else orelse,):
                    yield from self.values(side)
            case ast.UnaryOp(ast.Not()) | ast.Compare():
                truth = self._truth(node)
                yield Value(UNKNOWN if truth is None else truth, node)
            case ast.BoolOp(operator, [*first, last]):
                for each in first:
                    truth = self._truth(each)
                    if truth is not isinstance(operator, ast.And):
                        yield from self.values(each)
                        if truth is not None:
                            return
                yield from self.values(last)
            case ast.Call() if called in ("torch.cuda.is_available", "torch.accelerator.is_available"):
                yield Value(True, node)
            case ast.Call() if called.endswith((".mps.is_available", ".xpu.is_available", ".mps.is_built")):
                yield Value(False, node)
            case ast.Call() if called in (
                "torch.accelerator.current_accelerator",
                "torch.cuda.current_device",
            ):
                yield Value(GPU, node)
            case ast.Call(args=[_, index]) if called == "torch.device" and spelled(node.args[0]) == GPU:
                yield Value(on_index(index), node)
            case ast.Call(args=[inner], keywords=[]) if called == "torch.device":
                for one in self.values(inner):
                    yield Value(on_index(inner), inner) if is_index(one.value) else one
            case ast.Call(ast.Name("int")):
                yield Value(SOME_INDEX, node)
            case ast.Call(ast.Name("str"), [inner]):
                yield from self.values(inner)
            case ast.Call():
                functions = [each for each in callees(self._code, node) if each.name != "__init__"]
                results = [each for function in functions for each in returned_by(self._code, function)]
                yield from self._reachable(results, node)
            case ast.Attribute(owner, "type") if self._project.called(owner).startswith("torch.accelerator"):
                yield from self.values(owner)
            case ast.Name() | ast.Attribute():
                yield from self._stored(node)
            case ast.Subscript(container, ast.Constant(str(key))):
                yield from self._reachable(list(items_of(self._code, container, key)), node)
            case _:
                yield Value(UNKNOWN, node)

    def _stored(self, read: ast.Name | ast.Attribute) -> Iterator[Value]:
        project, code = self._project, self._code
        binders = _imported(project, read) or [
            each
            for each in writers(code, read)
            if project.share_program(read, each) and _has_same_owner(read, each)
        ]
        declared: list[Value] = []
        if isinstance(read, ast.Attribute) and not project.qualified(read) and not is_on_self(read):
            declared = [] if _is_overwritten(project, read, binders) else list(self._declared(read))
        elif is_on_self(read) and not binders:
            owner = code.class_of(read)
            binders = [
                each for each in code.named(last_name(read), ast.Name, owner) if _is_field(project, each)
            ]
        yield from declared
        if not binders and not declared:
            yield Value(SOME_INDEX if _RANK.search(last_name(read)) else UNKNOWN, read)
        for binder in binders:
            parent = code.parent(binder)
            if isinstance(binder, ast.arg):
                yield from self._passed(binder)
            elif isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr) and parent.value:
                yield from self._reachable([parent.value], binder)
            else:
                is_counter = isinstance(parent, ast.For) and last_name(parent.iter) == "range"
                yield Value(SOME_INDEX if is_counter else UNKNOWN, binder)

    def _declared(self, read: ast.Attribute) -> Iterator[Value]:
        """The defaults of options and of the fields of settings classes."""
        project, code = self._project, self._code
        owner = last_name(read.value)
        if not re.search(r"arg|opt|conf|cfg|param|setting|flags|^hp|^c$", owner, re.IGNORECASE):
            return
        options = [
            each for each in project.named("add_argument", ast.Call, read) if option_named(each) == read.attr
        ]
        for option in [each for each in options if code.path_of(each) == code.path_of(read)] or options:
            default, action = keyword(option, "default"), spelled(keyword(option, "action"))
            if default:
                yield from self.values(default)
            elif keyword(option, "required") or not (spelled(option.args[0]) or "").startswith("-"):
                yield Value(SOME_INDEX if last_name(keyword(option, "type")) == "int" else UNKNOWN, option)
            else:
                yield Value({"store_true": False, "store_false": True}.get(action or ""), option)
        fields = [each.value for each in fields_named(code, read.attr) if project.share_program(read, each)]
        for name in project.named(read.attr, ast.Name, read):
            if _is_field(project, name) and isinstance(assignment := code.parent(name), ast.Assign):
                fields.append(assignment.value)
        for field in fields:
            yield from self.values(field) if field else [Value(UNKNOWN, read)]

    def _passed(self, parameter: ast.arg) -> Iterator[Value]:
        code = self._code
        calls = [
            each
            for each in callers(code, code.scope_of(parameter))
            if self._project.share_program(parameter, each)
        ]
        given = [argument_for(code, parameter, call) for call in calls]
        default = default_of(code, parameter)
        is_hidden = any(value is None and has_stars(call) for call, value in zip(calls, given, strict=True))
        if is_hidden or (default is None and not any(given)):
            is_int = last_name(parameter.annotation) == "int" or _RANK.search(parameter.arg)
            yield Value(SOME_INDEX if is_int else UNKNOWN, parameter)
        for value in dict.fromkeys(each or default for each in given or [None]):
            yield from self.values(value) if value else ()

    def _reachable(self, sources: list[ast.expr] | list[ast.AST], reader: ast.AST) -> Iterator[Value]:
        if not sources:
            yield Value(UNKNOWN, reader)
        for source in sources:
            if all(
                self._truth(test) in (None, truth) for test, truth in conditions_of(self._project, source)
            ):
                yield from self.values(source)

    def _truth(self, test: ast.AST) -> bool | None:
        match test:
            case ast.UnaryOp(ast.Not(), inner):
                truth = self._truth(inner)
                return None if truth is None else not truth
            case ast.Compare(left, [operator], [right]):
                if self._project.called(left) == "torch.cuda.device_count":
                    outcomes = {
                        compared(count, operator, getattr(right, "value", UNKNOWN)) for count in (1, 64)
                    }
                else:
                    pairs = ((one, other) for one in self.values(left) for other in self.values(right))
                    outcomes = {compared(one.value, operator, other.value) for one, other in pairs}
            case ast.Compare():
                return None
            case _:
                values = [each.value for each in self.values(test)]
                outcomes = {None if each in (UNKNOWN, SOME_INDEX) else bool(each) for each in values}
        return outcomes.pop() if len(outcomes) == 1 else None


def compared(left: object, operator: ast.cmpop, right: object) -> bool | None:
    if UNKNOWN in (left, right) or SOME_INDEX in (left, right):
        return None
    if isinstance(operator, ast.Eq | ast.Is | ast.NotEq | ast.IsNot):
        return (left == right) == isinstance(operator, ast.Eq | ast.Is)
    if not isinstance(left, int) or not isinstance(right, int):
        return None
    orders = {ast.Lt: left < right, ast.LtE: left <= right, ast.Gt: left > right, ast.GtE: left >= right}
    return orders.get(type(operator))


def conditions_of(project: Project, node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """Each test that decides whether `node` runs, with the outcome at which it does."""
    child = node
    for around in project.code.ancestors(node):
        if isinstance(around, ast.If | ast.IfExp) and child is not around and child is not around.test:
            body = around.body if isinstance(around.body, list) else [around.body]
            yield around.test, child in body
        elif isinstance(around, ast.BoolOp) and child in around.values:
            earlier = around.values[: around.values.index(child)]
            yield from ((each, isinstance(around.op, ast.And)) for each in earlier)
        for block in (getattr(around, name, None) for name in ("body", "orelse")):
            for each in block[: block.index(child)] if isinstance(block, list) and child in block else ():
                if isinstance(each, ast.If) and isinstance(each.body[-1], ast.Return | ast.Continue):
                    yield each.test, False
        child = around


def globals_named(project: Project, name: str, path: str, hops: int = 3) -> list[ast.AST]:
    """The assignments behind a file's global, following its imports."""
    code, tree = project.code, project.code.tree(path)
    stores = (
        [each for each in code.named(name, ast.Name, tree) if isinstance(each.ctx, ast.Store)] if tree else []
    )
    own: list[ast.AST] = [each for each in stores if code.scope_of(each) is tree and not code.class_of(each)]
    if own or not hops:
        return own
    module, _, original = project.aliases(path).get(name, "").rpartition(".")
    if original and (file := project.file_of(module or ".", path)):
        return globals_named(project, original, file, hops - 1)
    starred = (globals_named(project, name, each, hops - 1) for each in reversed(project.starred_by(path)))
    return next(filter(None, starred), [])


def _imported(project: Project, read: ast.Name | ast.Attribute) -> list[ast.AST]:
    code, path = project.code, project.code.path_of(read)
    if isinstance(read, ast.Name):
        is_own = any(code.path_of(each) == path for each in writers(code, read))
        return [] if is_own else globals_named(project, read.id, path)
    module = project.qualified(read.value)
    file = project.file_of(module, path) if module else ""
    changes = (
        each for each in writers(code, read) if project.share_program(read, each) and project.qualified(each)
    )
    return [*globals_named(project, read.attr, file), *changes] if file else []


def _has_same_owner(read: ast.AST, binder: ast.AST) -> bool:
    """Attributes are matched by name, and `x.device` is not `args.device`."""
    if not isinstance(read, ast.Attribute) or not isinstance(binder, ast.Attribute):
        return True
    owners = last_name(read.value), last_name(binder.value)
    is_settings = re.search(r"conf|cfg|arg|opt|param", owners[0], re.IGNORECASE) is not None
    return owners[0] == owners[1] or (is_settings and owners[1] != "self")


def _is_overwritten(project: Project, read: ast.AST, binders: list[ast.AST]) -> bool:
    """As an option is by `args.device = torch.device(...)`, for all but that statement itself."""
    code = project.code
    plain = [each for each in binders if not any(conditions_of(project, each))]
    return bool(plain) and not any(code.contains(code.parent(each) or each, read) for each in plain)


def _is_field(project: Project, name: ast.Name) -> bool:
    statement = project.code.parent(name)
    return isinstance(name.ctx, ast.Store) and isinstance(
        project.code.parent(statement or name), ast.ClassDef
    )
