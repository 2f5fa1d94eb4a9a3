"""Reads a function from top to bottom, and each that it calls, noting what its operations imply."""

import ast
import contextlib
import functools
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from devfix.analysis import scopes
from devfix.analysis.calls import KEEPS_MODULE, argument_for, callees, has_stars, methods, root_name
from devfix.analysis.code import Function, last_name
from devfix.analysis.cuda.layout import may_switch_gpu
from devfix.analysis.cuda.meetings import operations
from devfix.analysis.cuda.meetings.facts import Carried, Condition, Fact, Facts, Value, facts_about
from devfix.analysis.cuda.meetings.modules import made_by, parts_of
from devfix.analysis.cuda.uses import PLACING, candidates_in, gpus_of
from devfix.analysis.programs import Project
from devfix.analysis.values.receivers import is_tensor
from devfix.analysis.vocabulary import device_given

_DEEPEST = 4
_MOST_STEPS = 30_000
_ABOUT_DEVICES = re.compile(r"(?i)cuda|gpu|cpu|device|offload|mps")
_KEEPS_ARGUMENTS = ("no_grad", "inference_mode", "enable_grad", "autocast", "staticmethod")
_TOGETHER = Condition("together")
Variables = dict[str, Value]
Parts = dict[tuple[Value, str], Value]
Way = tuple[ast.Call, ...]
"""The calls that lead from the function that is read to a place."""


@dataclass(frozen=True)
class Moment:
    """How things stand just before a use of CUDA."""

    variables: Variables
    places: dict[str, Fact]
    """Where each variable is by then. A module may be moved later."""
    devices: Variables
    """The `device` attribute of those that have one by then."""
    parts: Parts
    """Those of the modules' layers and parameters that are read between the last move and the next."""
    conditions: frozenset[Condition]
    switches: int
    """How often the current GPU has been changed."""


@dataclass
class _Frame:
    way: Way
    variables: Variables
    results: list[tuple[Value, frozenset[Condition]]] = field(default_factory=list)
    left_by: dict[Condition, bool] = field(default_factory=dict)
    """What holds if no earlier way out was taken, and whether that was a `return`."""


class Reading:
    def __init__(self, project: Project, start: ast.FunctionDef | ast.Module) -> None:
        self._project, self._start = project, start
        self.facts = Facts()
        self.moments: dict[tuple[Way, ast.AST], Moment] = {}
        self.hard_coded: dict[tuple[str, int], dict[tuple[Way, ast.AST], Fact]] = defaultdict(dict)
        """By the GPU's index and `Moment.switches`, what each use puts there."""
        self.transfers: list[tuple[Fact, Fact]] = []
        self.first_passes: dict[tuple[Way, ast.AST], tuple[Condition, ...]] = {}
        """For each loop, what holds if it has a pass."""
        self._parts: Parts = {}
        self._steps = self._switches = self._changes = 0
        self._frame = self._top = _Frame((), {})
        if isinstance(start, ast.FunctionDef):
            self._top.variables = {each.arg: self._parameter(each) for each in _parameters(start)}
            owner = project.code.parent(start)
            if isinstance(owner, ast.ClassDef) and "self" in self._top.variables and start.name != "__init__":
                self._top.variables["self"].of_class = owner
        self._block(start.body)

    def _parameter(self, parameter: ast.arg) -> Value:
        is_device = parameter.annotation and self._project.qualified(parameter.annotation) == "torch.device"
        return Value(kind="device" if is_device else "")

    def _block(self, statements: Sequence[ast.stmt]) -> None:
        for statement in statements:
            self._statement(statement)
            self.facts.conditions |= self._frame.left_by.keys()

    def _statement(self, statement: ast.stmt) -> None:
        frame, facts = self._frame, self.facts
        match statement:
            case ast.Assign(targets, value):
                made = self._value(value)
                for target in targets:
                    self._bind(target, made)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._bind(target, self._value(value))
            case ast.AugAssign(target, _, value):
                # A list takes a tensor's rows, and a number is replaced.
                old = self._value(target)
                facts.combined([old, self._value(value)])
                self._bind(target, facts.part_of(old, Value(has_dimensions=old.has_dimensions)))
            case ast.Expr(value) if not _leaves(value):
                self._value(value)
            case ast.Return(value):
                frame.results.append((self._value(value) if value else Value(), facts.conditions))
                frame.left_by[Condition("test")] = True
            case ast.Break() | ast.Continue():
                frame.left_by[Condition("test")] = False
            case ast.Assert(test):
                with self._under(Condition("guard")):  # `python -O` leaves it out.
                    self._value(test)
            case ast.If():
                self._branches(statement)
            case ast.For() | ast.While():
                self._loop(statement)
            case ast.With(items, body) if all(last_name(each.context_expr) != "suppress" for each in items):
                outside = self._switches
                for item in items:
                    self._value(item.context_expr)
                    self._forget(item.optional_vars)
                switches_back = self._switches != outside
                self._block(body)
                self._switches += switches_back
            case ast.Try(body) | ast.With(_, body):
                before = dict(frame.variables)
                with self._under(Condition("guard")):
                    self._block(body)
                frame.variables = before
                self._skip(statement)
            case _:
                self._skip(statement)

    def _skip(self, statement: ast.stmt) -> None:
        self._forget(statement)
        if isinstance(statement, Function | ast.ClassDef):
            return
        if any(map(_leaves, ast.walk(statement))):
            self._frame.left_by[Condition("test")] = True
        if any(isinstance(each, ast.Call) for each in ast.walk(statement)):
            self._parts = {}
            self._switches += may_switch_gpu(self._project, statement)

    def _branches(self, branch: ast.If) -> None:
        frame, before, ways = self._frame, self._frame.variables, []
        self._value(branch.test)
        sides = [
            each for each in (branch.body, branch.orelse) if not (each and isinstance(each[-1], ast.Raise))
        ]
        earlier, left_by = frame.left_by, dict(frame.left_by)
        for block in sides:
            frame.variables, frame.left_by = dict(before), dict(earlier)
            with self._under(*[_condition(branch.test)] * (len(sides) - 1)):
                self._block(block)
                if not (block and isinstance(block[-1], ast.Return | ast.Break | ast.Continue)):
                    ways.append((frame.variables, self.facts.conditions))
            for each, is_return in frame.left_by.items():
                left_by[each if each in earlier else _condition(branch.test)] = is_return
        frame.left_by = left_by
        names = (each for each in ways[0][0] if all(each in one for one, _ in ways)) if ways else ()
        frame.variables = {
            name: self.facts.either([(one[name], when) for one, when in ways]) for name in names
        }

    def _loop(self, loop: ast.For | ast.While) -> None:
        if isinstance(loop, ast.For):
            self._value(loop.iter)
        parts, counts, earlier = self._parts, (self._changes, self._switches), dict(self.moments)
        before = dict(self._frame.variables)
        self._pass(loop)
        # A later pass begins with what an earlier one has moved or replaced.
        if self._parts is not parts or counts != (self._changes, self._switches):
            self._parts, self.moments, self._frame.variables = {}, earlier, before
            self._pass(loop)
            self._parts = {}
        for statement in loop.orelse:
            self._skip(statement)

    def _pass(self, loop: ast.For | ast.While) -> None:
        frame, before = self._frame, dict(self._frame.variables)
        carried = {name: Value() for name in _bound_in(loop) if name in before}
        frame.variables |= carried
        some, first = self.first_passes[frame.way, loop] = Condition("loop"), Condition("loop")
        with self._under(some, first):
            for name, value in carried.items():
                self.facts.alike(value, before[name])
        starts = {name: (facts_about(before[name]), facts_about(each)) for name, each in carried.items()}
        switches = self._switches
        with self._under(some):
            if isinstance(loop, ast.For):
                self._bind(loop.target, Value())
            else:
                self._forget(loop.test)
            self._block(loop.body)
            # After a `continue` the next pass does not begin with what the end of the body leaves.
            if switches == self._switches and ast.Continue not in map(type, ast.walk(loop)):
                ends = {name: facts_about(frame.variables.get(name) or Value()) for name in carried}
                links = [each for name in carried for each in zip(*starts[name], ends[name], strict=True)]
                self.facts.loops.append(Carried(links, self.facts.conditions))
        frame.left_by = {each: True for each, is_return in frame.left_by.items() if is_return}
        frame.variables = {
            name: Value() if name in carried else before[name] for name in before if name in frame.variables
        }

    @contextlib.contextmanager
    def _under(self, *conditions: Condition) -> Iterator[None]:
        outer = self.facts.conditions
        self.facts.conditions = outer.union(conditions)
        yield
        self.facts.conditions = outer

    def _bind(self, target: ast.AST, value: Value) -> None:
        match target:
            case ast.Name(name):
                self._frame.variables[name] = value
            case ast.Tuple(parts) | ast.List(parts):
                is_known = len(value.items) == len(parts) and ast.Starred not in map(type, parts)
                for index, part in enumerate(parts):
                    self._bind(part, value.items[index] if is_known else value.each or Value())
            case ast.Attribute(owner, "data"):
                self._displace(self._value(owner))
            case ast.Attribute(owner, name):
                is_sure = not self.facts.conditions
                self._value(owner).fields[name] = kept = value if is_sure else Value()
                self.facts.learn([], kept.exists)
                self._changes += 1
            case ast.Subscript(owner):
                self._value(owner).items = ()
            case _:
                self._forget(target)

    def _displace(self, *values: Value) -> None:
        """They may now be anywhere, and so may any module's layers."""
        self._parts = {}
        for each in values:
            each.on_gpu = Fact()

    def _forget(self, node: ast.AST | None) -> None:
        for name in _bound_in(node) if node else ():
            self._frame.variables.pop(name, None)

    def _value(self, node: ast.AST) -> Value:
        self._steps += 1
        frame, uses = self._frame, _uses(self._project, self._project.code.path_of(node))
        gpu = uses.get(node)
        if node in uses:
            shared = {name: each for name, each in self._top.variables.items() if self._is_global(name, node)}
            variables = shared | frame.variables
            places = {name: each.on_gpu for name, each in variables.items()}
            devices = {
                name: one.fields["device"] for name, one in variables.items() if "device" in one.fields
            }
            moment = Moment(variables, places, devices, self._parts, self.facts.conditions, self._switches)
            self.moments[frame.way, node] = moment
        made = self._call(node) if isinstance(node, ast.Call) else self._expression(node)
        if gpu is not None:
            self.hard_coded[gpu, self._switches][frame.way, node] = made.on_gpu
        return made

    def _expression(self, node: ast.AST) -> Value:
        facts, frame = self.facts, self._frame
        match node:
            case ast.Name(name):
                is_global = name not in frame.variables and self._is_global(name, node)
                return (self._top if is_global else frame).variables.get(name) or Value()
            case ast.Attribute():
                return self._attribute(node)
            case ast.Subscript(owner, key):
                whole, index = self._value(owner), self._value(key)
                # A CPU index serves any tensor, and so does one with no dimensions. No other does.
                for one in index.items if isinstance(key, ast.Tuple) else [index.each or index]:
                    facts.learn([whole.is_tensor, *facts_about(one)], whole.on_gpu)
                keys = getattr(key, "elts", [key])
                part = whole.each or facts.part_of(whole, Value())
                if ast.Slice in map(type, keys) and len(keys) > 1:
                    facts.learn([], whole.has_dimensions, part.has_dimensions)
                elif isinstance(key, ast.Slice):
                    facts.learn([whole.is_tensor], whole.has_dimensions, part.has_dimensions)
                return part
            case ast.BinOp(left, operator, right) if not isinstance(operator, ast.Mod):
                operands, is_product = (
                    [self._value(left), self._value(right)],
                    isinstance(operator, ast.MatMult),
                )
                facts.learn([], *(each.has_dimensions for each in operands if is_product))
                return facts.combined(operands, keeps_dimensions=not is_product)
            case ast.Compare(left, [ast.Lt() | ast.LtE() | ast.Gt() | ast.GtE()], [right]) | ast.Compare(
                left, [ast.Eq() | ast.NotEq()], [ast.Constant(int() | float()) as right]
            ):
                return facts.combined([self._value(left), self._value(right)])
            case ast.UnaryOp(ast.USub() | ast.Invert(), inner):
                return self._value(inner)
            case ast.Tuple(items) | ast.List(items):
                values = [self._value(each) for each in items]
                return Value(items=() if ast.Starred in map(type, items) else values)
            case ast.IfExp(test, body, orelse):
                ways = []
                for side in body, orelse:
                    with self._under(_condition(test)):
                        ways.append((self._value(side), facts.conditions))
                return facts.either(ways)
            case ast.ListComp() | ast.SetComp() | ast.GeneratorExp() | ast.DictComp():
                before = dict(frame.variables)
                for each in node.generators:
                    self._bind(each.target, Value())
                with self._under(Condition("test")):
                    self._value(node.value if isinstance(node, ast.DictComp) else node.elt)
                frame.variables = before
            case ast.Yield(given) | ast.YieldFrom(given):
                if given:
                    self._value(given)
                frame.left_by[Condition("test")] = True  # The caller may ask for no more.
            case ast.NamedExpr() | ast.Lambda():
                self._forget(node)
            case _:
                with self._under(*[Condition("guard")] * isinstance(node, ast.BoolOp)):
                    for child in ast.iter_child_nodes(node):
                        if isinstance(child, ast.expr):
                            self._value(child)
        return Value()

    def _is_global(self, name: str, at: ast.AST) -> bool:
        """Of the script that is read."""
        is_script = isinstance(self._start, ast.Module)
        return is_script and scopes.home_of(name, list(self._project.code.ancestors(at))) is self._start

    def _attribute(self, read: ast.Attribute) -> Value:
        facts, owner, name = self.facts, self._value(read.value), read.attr
        parent = self._project.code.parent(read)
        if name == "shape":
            is_unpacked = isinstance(parent, ast.Assign) and isinstance(parent.targets[0], ast.Tuple)
            if is_unpacked or isinstance(parent, ast.Subscript) or last_name(parent) == "len":
                facts.learn([], owner.has_dimensions)
            return Value()
        if name in ("data", "T"):
            return facts.part_of(owner, Value(has_dimensions=owner.has_dimensions))
        found = self._part(owner, name) or owner.fields.setdefault(name, Value())
        facts.learn([], found.exists)
        if name == "device":
            facts.learn([owner.is_tensor, owner.on_gpu], found.on_gpu)
            facts.learn([owner.is_tensor, found.on_gpu], owner.on_gpu)
        return found

    def _part(self, owner: Value, name: str) -> Value | None:
        part = parts_of(self._project, owner.of_class).get(name) if owner.of_class else None
        if part and (owner, name) not in self._parts:
            made = self._parts[owner, name] = self._made(part, Fact())
            outer, self.facts.conditions = self.facts.conditions, frozenset({_TOGETHER})
            self.facts.learn([owner.on_gpu], made.on_gpu)
            self.facts.learn([made.on_gpu], owner.on_gpu)
            self.facts.conditions = outer
        return self._parts.get((owner, name))

    def _made(self, part: str | ast.ClassDef, on_gpu: Fact) -> Value:
        if isinstance(part, ast.ClassDef):
            return Value(on_gpu, of_class=part)
        if part in ("parameter", "scalar"):
            return self.facts.tensor(on_gpu, has_dimensions=part == "parameter")
        return Value(on_gpu, kind="layer" if part == "layer" else "recurrent")

    def _call(self, call: ast.Call) -> Value:
        project, facts, name = self._project, self.facts, last_name(call)
        called, function = project.called(call), call.func
        is_method = isinstance(function, ast.Attribute) and not called
        receiver = self._value(function.value) if isinstance(function, ast.Attribute) and is_method else None
        if receiver is None:
            target = self._value(function)
        else:
            target = self._part(receiver, name) or receiver.fields.get(name) or Value()
        values = {each: self._value(each) for each in (*call.args, *(one.value for one in call.keywords))}
        given = [] if ast.Starred in map(type, call.args) else [values[each] for each in call.args]
        named = {each.arg: values[each.value] for each in call.keywords if each.arg}
        if receiver:
            receiver.items = ()  # A list's own methods may change it.
        if target.kind in ("layer", "recurrent"):
            return operations.through_layer(facts, target, given)
        if called == "torch.device":
            return Value(given[0].on_gpu if len(given) == 1 else Fact(), kind="device")
        if called.startswith("torch.cuda.") and name.endswith("Tensor"):
            return facts.tensor(target.on_gpu, has_dimensions=len(call.args) > 1)
        if name == "len" and given:
            facts.learn([given[0].is_tensor], given[0].has_dimensions)
        if receiver and name in ("to", "cuda", "cpu"):
            device = device_given(call)
            if name == "to" and device is None and _gives_only_a_type(call):
                return receiver
            if receiver.of_class or receiver.kind or _may_move_layer(project, call):
                self._parts = {}
            return self._moved(receiver, values[device].on_gpu if device and name == "to" else Fact())
        if receiver and name == "size" and (given or isinstance(project.code.parent(call), ast.Subscript)):
            facts.learn([], receiver.is_tensor, receiver.has_dimensions)
        if receiver and name in KEEPS_MODULE and name != "type":
            return receiver
        if part := made_by(project, call):
            self._switches += may_switch_gpu(project, call)
            return self._made(part, Fact())
        if not all(each.arg for each in call.keywords):
            made = None  # There may be a `device` among them.
        elif receiver and not receiver.of_class:
            made = operations.result_of(facts, call, name, [receiver, *given], named, receiver.is_tensor)
        elif re.fullmatch(r"torch\.(nn\.functional\.|autograd\.)?\w+", called):
            made = operations.result_of(facts, call, name, given, named)
        else:
            made = None
        made = made or self._entered(call, target if target.of_class else receiver, target, values)
        if made is None:
            self._switches += may_switch_gpu(project, call)
            is_own = receiver and receiver.of_class and methods(project.code, receiver.of_class, name)
            reached = [*values.values(), *([receiver] if receiver and (is_own or name == "apply") else [])]
            for each in reached:
                each.items = ()
            if modules := [each for each in reached if each.of_class or each.kind in ("layer", "recurrent")]:
                self._displace(*modules)
        return made or Value()

    def _moved(self, moved: Value, on_gpu: Fact) -> Value:
        self.transfers.append((moved.on_gpu, on_gpu))
        moved.fields = {}
        if not moved.of_class and not moved.kind:
            return Value(on_gpu, moved.is_tensor, moved.has_dimensions, is_moved=True)
        # A module is moved in place, and after a branch it may be here or there.
        is_sure = not self.facts.conditions
        moved.on_gpu = on_gpu if is_sure else Fact()
        return moved if is_sure else Value(on_gpu, kind=moved.kind, of_class=moved.of_class)

    def _entered(
        self, call: ast.Call, owner: Value | None, target: Value, values: dict[ast.expr, Value]
    ) -> Value | None:
        """Reads the function of the project's that is called, if there is no doubt which it is."""
        project, outer = self._project, self._frame
        if len(outer.way) >= _DEEPEST or self._steps > _MOST_STEPS or call in outer.way:
            return None
        if owner and owner.of_class:
            name = "forward" if owner is target else last_name(call)
            found = methods(project.code, owner.of_class, name)
            others = map(project.code.class_of, project.named(name, ast.FunctionDef, call))
            is_sure = not any(owner.of_class.name in map(last_name, each.bases) for each in others if each)
        else:
            found = [each for each in callees(project.code, call) if project.share_program(call, each)]
            is_sure = owner is None
        if len(found) != 1 or found[0].name == "__init__":
            return None
        [function] = found
        if any(last_name(each) not in _KEEPS_ARGUMENTS for each in function.decorator_list):
            return None
        is_sure &= not _is_generator(function)
        arguments = {each.arg: argument_for(project.code, each, call) for each in _parameters(function)}
        variables = {name: values[each] if each else Value() for name, each in arguments.items()}
        if owner and "self" in variables:
            variables["self"] = owner
        self._frame = inner = _Frame((*outer.way, call), variables)
        with self._under(*[Condition("guard")] * (not is_sure)):
            self._block(function.body)
        self._frame = outer
        has_result = is_sure and isinstance(function.body[-1], ast.Return)
        return self.facts.either(inner.results) if has_result else Value()


reading_of = functools.lru_cache(maxsize=256)(Reading)


@functools.lru_cache(maxsize=4096)
def _uses(project: Project, path: str) -> dict[ast.AST, str | None]:
    """With the index of the GPU on which each puts something, if that is fixed."""
    found: dict[ast.AST, str | None] = {}
    for use in candidates_in(project, path):
        gpus = gpus_of(project, use) if use.kind in PLACING else set()
        is_written_out = use.device is None or not any(
            isinstance(each, ast.Name) and each.id != "torch" for each in ast.walk(use.device)
        )
        found[use.node] = gpus.pop() if len(gpus) == 1 and is_written_out else None
    return found


def _gives_only_a_type(to: ast.Call) -> bool:
    types = (last_name(each).lower().endswith("dtype") or root_name(each) == "torch" for each in to.args[:1])
    return bool(to.args or to.keywords) and not has_stars(to) and all(types)


def _may_move_layer(project: Project, move: ast.Call) -> bool:
    """A function's argument is not taken for a layer of the module that it belongs to."""
    function, moved = project.code.scope_of(move), root_name(move.func)
    given = {each.arg for each in _parameters(function)} if isinstance(function, ast.FunctionDef) else set()
    return moved not in given - {"self"} and not is_tensor(project, move)


def _leaves(node: ast.AST) -> bool:
    is_exit = isinstance(node, ast.Call) and last_name(node) in ("exit", "quit", "_exit")
    return is_exit or isinstance(node, ast.Return | ast.Break | ast.Continue)


def _condition(test: ast.expr) -> Condition:
    return Condition("guard" if _ABOUT_DEVICES.search(ast.unparse(test)) else "test")


def _parameters(function: ast.FunctionDef) -> list[ast.arg]:
    return [*function.args.posonlyargs, *function.args.args, *function.args.kwonlyargs]


@functools.lru_cache(maxsize=4096)
def _bound_in(node: ast.AST) -> set[str]:
    deleted = (each.id for each in ast.walk(node) if isinstance(each, ast.Name) and type(each.ctx) is ast.Del)
    parts = [node] if isinstance(node, Function | ast.ClassDef) else ast.walk(node)
    return {name for each in parts for name in scopes.names_bound_by(each)}.union(deleted)


@functools.lru_cache(maxsize=4096)
def _is_generator(function: ast.FunctionDef) -> bool:
    return any(isinstance(each, ast.Yield | ast.YieldFrom) for each in ast.walk(function))
