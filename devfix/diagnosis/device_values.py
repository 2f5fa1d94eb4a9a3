"""Follows a device value back from the line that uses it, to where it enters the program.

Often `.to(d)` is right and `d` is wrong. The stack tells which call gave a parameter its value. Past an
attribute there is no stack, and every call that ran is followed.
"""

import ast
import functools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from devfix.analysis.calls import argument_for, classes_of, default_of, has_stars, keyword
from devfix.analysis.classes import calls_of, lineage
from devfix.analysis.code import Code, last_name
from devfix.analysis.variables import assigned_value, is_on_self, statement_of, writers
from devfix.diagnosis.symptoms import Symptom, is_direct, is_module_move
from devfix.trace.records import Frame, Placement

Stack = Sequence[Frame]
"""The callers of the function that the value is in, innermost first. Empty if they are not known."""


@dataclass(frozen=True)
class LeftOut:
    """A call that gives no device for a parameter or a field."""

    call: ast.Call
    name: str
    default: ast.expr | None
    stack: Stack
    """From the call's own frame outwards."""


@dataclass
class Trail:
    placement: Placement
    left_out: list[LeftOut] = field(default_factory=list)
    spelled: list[ast.expr] = field(default_factory=list)
    """Expressions that name a device outright, and reach the placement through a variable."""
    guess: ast.expr | None = None
    """What a function takes where it is given no device, if it only asks whether there is a GPU."""
    stored: ast.Attribute | None = None
    """The first attribute that the value is read from."""
    passed: set[ast.AST] = field(default_factory=set)
    """The variables, parameters and attributes on the way."""

    @property
    def entries(self) -> set[ast.AST]:
        return {*self.spelled, *(each.call for each in self.left_out)}


@functools.lru_cache(maxsize=4096)
def trails(symptom: Symptom) -> list[Trail]:
    """Those of the device that the operand was made on or sent to, also if it was there already."""
    operand, deciding = symptom.operand, symptom.placement
    if symptom.mismatch.kind != "operands" or operand.optimizer:
        return []
    idle = (
        each
        for each in symptom.evidence.trace.placements.values()
        if each.kind in ("transfer", "factory")
        and each.device == operand.device
        and each.parent == operand.origin != ""
    )
    steps = {each.frames[0].span: each for each in (*idle, deciding) if each and each.frames}
    found = (trail_of(symptom, each) for each in steps.values())
    return [each for each in found if each.entries or each.stored]


def trail_of(symptom: Symptom, placement: Placement) -> Trail:
    code, trail = symptom.code, Trail(placement)
    site = symptom.evidence.site_of(placement)
    call = code.node_for(site, site.node) if site else None
    is_own = is_direct(placement) or is_module_move(placement)
    if site and isinstance(call, ast.Call) and is_own and placement.chosen != "like":
        walk = _Walk(code, trail)
        if site.device_argument is None:
            walk.keywords(call, "device", placement.frames[1:])
        elif (named := code.node_for(site, site.device_argument)) and not is_spelled(named):
            walk.value(named, placement.frames[1:])
    return trail


def is_spelled(node: ast.AST) -> bool:
    """`"cpu"`, `torch.device("cuda:0")`, or a choice between such."""
    match node:
        case ast.IfExp(_, one, other):
            return is_spelled(one) and is_spelled(other)
        case ast.Call(args=[_, *_] as parts) if last_name(node) == "device":
            return all(map(is_spelled, parts))
    return isinstance(node, ast.Constant) and isinstance(node.value, str | int)


def calls_that_ran(code: Code, function: ast.FunctionDef, stack: Stack) -> list[tuple[ast.Call, Stack]]:
    """Each with the stack from its own frame outwards."""
    called = code.node_at(stack[0].span) if stack else None
    calls = calls_of(code, function)
    # A decorator or a library may stand between a function and the next frame of the project.
    if isinstance(called, ast.Call) and (called in calls or last_name(called) == function.name):
        return [(called, stack)]
    return [(each, ()) for each in calls if code.has_run(each)]


def _stood_in_for(code: Code, store: ast.AST) -> ast.Name | None:
    """`d`, for the first store in `if d is None: self.device = "cpu"`, `else: self.device = d`."""
    statement = statement_of(code, store)
    choice = code.parent(statement)
    if not isinstance(choice, ast.If):
        return None
    match choice.test:
        case ast.Compare(ast.Name() as given, [ast.Is()], [ast.Constant(None)]) | ast.UnaryOp(
            ast.Not(), ast.Name() as given
        ):
            if_given = choice.orelse
        case ast.Compare(ast.Name() as given, [ast.IsNot()], [ast.Constant(None)]) | (ast.Name() as given):
            if_given = choice.body
        case _:
            return None
    for other in if_given if statement not in if_given else ():
        if isinstance(other, ast.Assign) and ast.unparse(other.targets[0]) == ast.unparse(store):
            is_kept = re.fullmatch(rf"{given.id}|[\w.]*device\({given.id}\)", ast.unparse(other.value))
            return given if is_kept else None
    return None


def _tidied(code: Code, store: ast.AST) -> ast.expr | None:
    """The argument, in `device = resolve(device)` or `dtype, device = defaults(dtype, device)`."""
    match store, statement_of(code, store):
        case ast.Name(name), ast.Assign(value=ast.Call(args=arguments)):
            return next((each for each in arguments if ast.unparse(each) == name), None)
    return None


class _Walk:
    def __init__(self, code: Code, trail: Trail) -> None:
        self._code, self._trail = code, trail

    def value(self, node: ast.AST, stack: Stack) -> None:
        match node:
            case ast.expr() if is_spelled(node):
                self._trail.spelled.append(node)
            case ast.Call(args=[inner]) if last_name(node) in ("device", "str"):
                self.value(inner, stack)
            case ast.Call(ast.Attribute(ast.Name(options), "get" | "pop"), [ast.Constant(str(name)), *_]):
                self._from_options(self._code.scope_of(node), [options], name, stack)
            case ast.JoinedStr([ast.Constant("cuda:"), ast.FormattedValue(index)]):
                self.value(index, stack)
            # A parameter, with what to use if it is None.
            case ast.BoolOp(ast.Or(), [ast.Name() as given, *others]):
                self._note_guess(others)
                self.value(given, stack)
            case ast.IfExp(ast.Name() as given) | ast.IfExp(
                ast.Compare(ast.Name() as given, [_], [ast.Constant(None)])
            ):
                self._note_guess([node.body, node.orelse])
                self.value(given, stack)
            case ast.Name():
                found = [each for each in writers(self._code, node) if self._code.has_run(each)]
                parameters = [each for each in found if isinstance(each, ast.arg)]
                self._note_guess(assigned_value(self._code, each) for each in found if parameters)
                for binder in (parameters or found)[:1]:
                    is_here = self._code.scope_of(binder) is self._code.scope_of(node)
                    self._binder(binder, stack if is_here else ())
            case ast.Attribute():
                self._attribute(node)

    def _note_guess(self, values: Iterable[ast.expr | None]) -> None:
        for each in filter(None, values):
            if is_spelled(each) and "is_available()" in ast.unparse(each):
                self._trail.guess = each

    def keywords(self, call: ast.Call, name: str, stack: Stack) -> bool:
        """Follows `name` into the `**kwargs` that the call hands on. Tells whether it does that."""
        handed = [last_name(each.value) for each in call.keywords if not each.arg]
        return self._from_options(self._code.scope_of(call), handed, name, stack)

    def _from_options(self, function: ast.AST, dicts: Sequence[str], name: str, stack: Stack) -> bool:
        if not (
            isinstance(function, ast.FunctionDef) and last_name(function.args.kwarg) in filter(None, dicts)
        ):
            return False
        if name in (each.arg for each in (*function.args.args, *function.args.kwonlyargs)):
            return False
        for outer, frames in calls_that_ran(self._code, function, stack):
            self._given(outer, name, keyword(outer, name), None, frames)
        return True

    def _attribute(self, read: ast.Attribute) -> None:
        code, own = self._code, self._code.class_of(read)
        owners = [own] if own and is_on_self(read) else classes_of(code, read.value)
        for owner in owners[:1]:
            classes = lineage(code, owner)
            named = (each for home in classes for each in code.named(read.attr, ast.Attribute, home))
            stores = [each for each in named if is_on_self(each) and isinstance(each.ctx, ast.Store)]
            if stores and self._trail.stored is None:
                self._trail.stored = read
            for store in filter(code.has_run, stores):
                self._binder(store, ())
            self._field(classes, read.attr)

    def _field(self, classes: Sequence[ast.ClassDef], name: str) -> None:
        if not any("dataclass" in map(last_name, each.decorator_list) for each in classes):
            return
        fields = [part for each in classes[::-1] for part in each.body if isinstance(part, ast.AnnAssign)]
        for position, declared in enumerate(fields):
            if last_name(declared.target) == name and declared not in self._trail.passed:
                self._trail.passed.add(declared)
                for call in filter(self._code.has_run, self._code.named(classes[0].name, ast.Call)):
                    given = keyword(call, name) or next(iter(call.args[position:]), None)
                    self._given(call, name, given, declared.value, ())

    def _binder(self, binder: ast.AST, stack: Stack) -> None:
        code, function = self._code, self._code.scope_of(binder)
        if binder in self._trail.passed:
            return
        self._trail.passed.add(binder)
        if not isinstance(binder, ast.arg):
            given, own = _stood_in_for(code, binder), _tidied(code, binder) or assigned_value(code, binder)
            self._note_guess([own] if given else [])
            if value := given or own:
                self.value(value, stack)
        elif isinstance(function, ast.FunctionDef) and binder not in function.args.posonlyargs:
            for call, frames in calls_that_ran(code, function, stack):
                self._given(
                    call, binder.arg, argument_for(code, binder, call), default_of(code, binder), frames
                )

    def _given(
        self, call: ast.Call, name: str, given: ast.expr | None, default: ast.expr | None, stack: Stack
    ) -> None:
        if given:
            self.value(given, stack[1:])
        elif not self.keywords(call, name, stack[1:]) and not has_stars(call):
            self._trail.left_out.append(LeftOut(call, name, default, stack))
