"""What a setting comes to on a machine with a GPU, with every option at its default."""

import ast
import functools
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from devfix.analysis.calls import (
    callees,
    default_of,
    has_stars,
    passed_to,
    results_of,
)
from devfix.analysis.code import last_name
from devfix.analysis.device_strings import on_index, spelled
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.options import options_named
from devfix.analysis.programs import Project, callers_in_program, globals_named
from devfix.analysis.values.gaps import Gap, Reason
from devfix.analysis.values.steps import fields_named, items_of
from devfix.analysis.values.walk import Answer, Walk
from devfix.analysis.variables import assigned_value, is_on_self, writers
from devfix.common.device_names import GPU

UNKNOWN = ...
"""Stands for any value that the source does not tell."""
SOME_INDEX = range(0)
"""Stands for an integer whose value the source does not tell."""
_RANK = re.compile(r"(^|_)rank$", re.IGNORECASE)


class Value(NamedTuple):
    value: object
    """A device is its name. An index that is worked out is kept as code: `cuda:{args.gpu}`."""
    origin: ast.AST


def is_index(value: object) -> bool:
    return value is SOME_INDEX or type(value) is int


@functools.lru_cache(maxsize=2**14)
def evaluate(project: Project, node: ast.AST) -> Answer[Value]:
    """There is always at least one value, if only `UNKNOWN`."""
    return Evaluation(project).answer(node)


class Evaluation(Walk[Value]):
    MOST_STEPS, MOST_DEPTH = 300, 30
    VISITS_ONCE = False

    def __init__(self, project: Project) -> None:
        super().__init__(project.code)
        self._project = project

    def answer(self, node: ast.AST) -> Answer[Value]:
        answer = super().answer(node)
        explained = {each.node for each in answer.gave_up}
        untold = (each.origin for each in answer.found if each.value in (UNKNOWN, SOME_INDEX))
        more = [Gap(Reason.EXPRESSION, each) for each in untold if each not in explained]
        return replace(answer, gave_up=[*answer.gave_up, *more])

    def _placeholder(self, node: ast.AST) -> list[Value]:
        return [Value(UNKNOWN, node)]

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
            case ast.UnaryOp(ast.Not(), inner):
                yield from (
                    Value(UNKNOWN if each is None else not each, node) for each in self.outcomes(inner)
                )
            case ast.Compare(left, [operator], [right]):
                others = self.values(right)
                outcomes = {compared(one, operator, b.value) for one in self._operands(left) for b in others}
                yield from (Value(UNKNOWN if each is None else each, node) for each in outcomes)
            case ast.BoolOp(operator, [*first, last]):
                goes_on = isinstance(operator, ast.And)
                for values in map(self.values, first):
                    yield from (each for each in values if truth_of(each.value) is not goes_on)
                    if values and all(truth_of(each.value) is (not goes_on) for each in values):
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
                yield from self._reachable(results_of(self._code, callees(self._code, node)), node)
            case ast.Attribute(owner, "type") if self._project.called(owner).startswith("torch.accelerator"):
                yield from self.values(owner)
            case ast.Name() | ast.Attribute():
                yield from self._stored(node)
            case ast.Subscript(container, ast.Constant(str(key))):
                yield from self._reachable(items_of(self._code, container, key).found, node)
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
            elif value := assigned_value(code, binder):
                yield from self._reachable([value], binder)
            else:
                is_counter = isinstance(parent, ast.For) and last_name(parent.iter) == "range"
                yield Value(SOME_INDEX if is_counter else UNKNOWN, binder)

    def _declared(self, read: ast.Attribute) -> Iterator[Value]:
        """The defaults of options and of the fields of settings classes."""
        project, code = self._project, self._code
        owner = last_name(read.value)
        if not re.search(r"arg|opt|conf|cfg|param|setting|flags|^hp|^c$", owner, re.IGNORECASE):
            return
        options = [each for each in options_named(code, read.attr) if project.share_program(read, each.call)]
        for option in [each for each in options if code.path_of(each.call) == code.path_of(read)] or options:
            if option.default:
                yield from self.values(option.default)
            elif option.is_required:
                yield Value(SOME_INDEX if option.type == "int" else UNKNOWN, option.call)
            else:
                yield Value(option.implied_default, option.call)
        fields = [each.value for each in fields_named(code, read.attr) if project.share_program(read, each)]
        for name in project.named(read.attr, ast.Name, read):
            if _is_field(project, name) and isinstance(assignment := code.parent(name), ast.Assign):
                fields.append(assignment.value)
        for field in fields:
            yield from self.values(field) if field else [Value(UNKNOWN, read)]

    def _passed(self, parameter: ast.arg) -> Iterator[Value]:
        calls, default = callers_in_program(self._project, parameter), default_of(self._code, parameter)
        given = list(passed_to(self._code, parameter, calls))
        is_hidden = any(
            each is parameter and has_stars(call) for call, each in zip(calls, given, strict=True)
        )
        values = [default if each is parameter else each for each in given or [parameter]]
        if is_hidden or not any(values):
            is_int = last_name(parameter.annotation) == "int" or _RANK.search(parameter.arg)
            yield Value(SOME_INDEX if is_int else UNKNOWN, parameter)
        for value in dict.fromkeys(values):
            yield from self.values(value) if value else ()

    def _reachable(self, sources: Sequence[ast.AST], reader: ast.AST) -> Iterator[Value]:
        if not sources:
            yield Value(UNKNOWN, reader)
        for source in sources:
            if all(
                self._truth(test) in (None, truth)
                for test, truth in conditions_of(self._project.code, source)
            ):
                yield from self.values(source)

    def outcomes(self, test: ast.AST) -> set[bool | None]:
        """None stands for one that the source does not tell."""
        return {truth_of(each.value) for each in self.values(test)} or {None}

    def _truth(self, test: ast.AST) -> bool | None:
        outcomes = self.outcomes(test)
        return outcomes.pop() if len(outcomes) == 1 else None

    def _operands(self, node: ast.AST) -> Sequence[object]:
        is_count = self._project.called(node) == "torch.cuda.device_count"
        values = [each.value for each in self.values(node)]
        return (1, 64) if is_count and values == [UNKNOWN] else values


def truth_of(value: object) -> bool | None:
    return None if value is UNKNOWN or value is SOME_INDEX else bool(value)


def compared(left: object, operator: ast.cmpop, right: object) -> bool | None:
    if UNKNOWN in (left, right) or SOME_INDEX in (left, right):
        return None
    if isinstance(operator, ast.In | ast.NotIn) and isinstance(left, str) and isinstance(right, str | tuple):
        is_told = isinstance(right, str) or UNKNOWN not in right
        return (left in right) == isinstance(operator, ast.In) if is_told else None
    if isinstance(operator, ast.Eq | ast.Is | ast.NotEq | ast.IsNot):
        return (left == right) == isinstance(operator, ast.Eq | ast.Is)
    if not isinstance(left, int) or not isinstance(right, int):
        return None
    orders = {ast.Lt: left < right, ast.LtE: left <= right, ast.Gt: left > right, ast.GtE: left >= right}
    return orders.get(type(operator))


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
    plain = [each for each in binders if not any(conditions_of(project.code, each))]
    return bool(plain) and not any(code.contains(code.parent(each) or each, read) for each in plain)


def _is_field(project: Project, name: ast.Name) -> bool:
    statement = project.code.parent(name)
    return isinstance(name.ctx, ast.Store) and isinstance(
        project.code.parent(statement or name), ast.ClassDef
    )
