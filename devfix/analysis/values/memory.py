"""Follows the memory of a tensor through views, variables, containers and calls, in both directions."""

import ast
import builtins
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from devfix.analysis import vocabulary
from devfix.analysis.calls import CALLED_AS_OBJECT, KEEPS_MODULE, callees, callers, keyword, parameter_for
from devfix.analysis.code import last_name
from devfix.analysis.device_strings import spelled
from devfix.analysis.programs import Project, loop_of
from devfix.analysis.values.forward import members_named
from devfix.analysis.values.gaps import Reason
from devfix.analysis.values.origins import earlier, origins_of
from devfix.analysis.values.steps import is_default
from devfix.analysis.values.walk import Walk, ends_of
from devfix.analysis.variables import Binder, assigned_value, is_on_self, readers, writers

_BUDGET = 2000
_MOST_DEPTH = 3
"""Of containers."""
_MOST_OPEN = 100
"""Of steps within steps, to stay clear of the limit on recursion."""
_VIEWS = vocabulary.VIEWS - {"values", "items", "get"} | {"requires_grad_"}
_SHARING = vocabulary.SHARING | {"Variable"}
_SAME_ITEMS = ("list", "tuple", "dict", "OrderedDict", "sorted", "reversed", "iter", "tqdm")
_PAIRS = ("enumerate", "zip")
_GIVES_WEIGHTS = {"state_dict": 1, "parameters": 1, "buffers": 1, "named_parameters": 2, "named_buffers": 2}
"""With how many containers are around each tensor."""
_WEIGHTS = ("weight", "bias", "grad", "running_mean", "running_var")
_ONLY_DESCRIBE = ("shape", "size", "dtype", "device", "ndim", "dim", "numel")


@dataclass
class Sources:
    """Where a value has its memory from."""

    holders: dict[Binder, int] = field(default_factory=dict)
    """The variables that it comes through, each with the number of containers around it there."""
    makers: list[ast.AST] = field(default_factory=list)
    """The expressions at which the trail ends."""
    is_weight: bool = False
    is_held_elsewhere: bool = False
    """The trail ends at an attribute or a parameter, whose other readers are not known."""
    is_cut_short: bool = False


@dataclass
class Uses:
    """What may be done with some memory."""

    reads: list[tuple[Binder, ast.AST]] = field(default_factory=list)
    """Each with the variable that is read."""
    writes: list[ast.AST] = field(default_factory=list)
    holders: set[Binder] = field(default_factory=set)
    is_trained: bool = False
    is_cut_short: bool = False
    """A limit was reached, so there may be more."""


def memory_behind(project: Project, value: ast.AST) -> Sources:
    trails = _Backwards(project, value).answer(value)
    found = Sources(is_cut_short=any(each.reason != Reason.EXPRESSION for each in trails.gave_up))
    for maker, holders in trails.found:
        is_weight = _is_weight(project, maker)
        found.makers.append(maker)
        found.is_weight |= is_weight
        for binder, depth in holders:
            found.holders[binder] = depth
            # What an unknown iterable yields, as a loader does, is new each time.
            if loop_of(project, binder) and not (is_weight or _lasts(project, maker)):
                break
        else:
            is_variable = isinstance(maker, ast.arg | ast.Attribute) and not project.qualified(maker)
            found.is_held_elsewhere |= is_variable
    return found


class _Trail(NamedTuple):
    maker: ast.AST
    holders: tuple[tuple[Binder, int], ...] = ()
    """From the value to its maker."""


class _Backwards(Walk[_Trail]):
    MOST_STEPS, MOST_DEPTH = _BUDGET, _MOST_OPEN

    def __init__(self, project: Project, start: ast.AST) -> None:
        super().__init__(project.code)
        self._project, self._depths = project, {start: 0}

    def _find(self, node: ast.AST) -> Iterator[_Trail]:
        project, depth = self._project, self._depths[node]
        is_read = isinstance(getattr(node, "ctx", None), ast.Load)
        is_holder = not is_read or is_on_self(node) or _is_buffer(project, node)
        own = ((node, depth),) if isinstance(node, Binder) and is_holder else ()
        steps = [] if _is_weight(project, node) else list(_steps_back(project, node, depth))
        if not steps:
            yield _Trail(node, own)
        for source, its_depth in steps:
            if its_depth > _MOST_DEPTH:
                self._give_up(Reason.DEPTH, source)
            elif source not in self._depths:
                self._depths[source] = its_depth
                yield from (_Trail(maker, own + holders) for maker, holders in self.values(source))


def uses_of_value(project: Project, value: ast.AST) -> Uses:
    walk = _Forwards(project, None)
    walk.value(value, 0)
    return walk.uses


def uses_of_holders(project: Project, holders: dict[Binder, int], transfer: ast.AST) -> Uses:
    """Apart from what goes through the `transfer`."""
    walk = _Forwards(project, transfer)
    for binder, depth in holders.items():
        walk.store(binder, depth)
    return walk.uses


def _is_weight(project: Project, node: ast.AST) -> bool:
    if isinstance(node, ast.Attribute):
        return node.attr in _WEIGHTS and not project.qualified(node)
    return isinstance(node, ast.Call) and last_name(node) in (*_GIVES_WEIGHTS, "Parameter")


def _is_buffer(project: Project, node: ast.AST) -> bool:
    calls = project.named("register_buffer", ast.Call, node) if isinstance(node, ast.Attribute) else []
    return any(spelled(name) == last_name(node) for each in calls for name in each.args[:1])


def _lasts(project: Project, maker: ast.AST) -> bool:
    """Whether it is a list or a tensor, whose items are the same in each pass."""
    called = project.called(maker)
    return isinstance(maker, ast.List | ast.ListComp | ast.Tuple | ast.Dict | ast.DictComp | ast.BinOp) or (
        called.startswith(("torch.", "numpy.")) and not called.startswith("torch.utils.")
    )


def _steps_back(project: Project, node: ast.AST, depth: int) -> Iterator[tuple[ast.AST, int]]:
    """Through views and containers, and else as to the origins of any value."""
    code, parent, name = project.code, project.code.parent(node), last_name(node)
    is_store = isinstance(getattr(node, "ctx", None), ast.Store)
    match node:
        case _ if is_store and isinstance(parent, ast.For | ast.comprehension):
            yield parent.iter, depth + 1
        case ast.expr() if is_store and isinstance(parent, ast.Tuple):
            values = assigned_value(code, parent)
            if isinstance(values, ast.Tuple) and len(values.elts) == len(parent.elts):
                yield values.elts[parent.elts.index(node)], depth
            else:
                yield parent, depth + 1
        case ast.Tuple() if is_store and (values := assigned_value(code, node)):
            yield values, depth
        case ast.Attribute(inner) if name in _VIEWS and not is_on_self(node) and not is_store:
            yield inner, depth
        case ast.Name() | ast.Attribute() if not is_store or isinstance(parent, ast.AugAssign):
            yield from ((each, depth) for each in writers(code, node) if project.share_program(node, each))
        case ast.Subscript(inner, key):
            yield inner, depth + (spelled(key) is not None)
        case ast.Call(args=[inner, *_]) if name in _SHARING or name in _SAME_ITEMS:
            yield inner, depth
        case ast.Call(ast.Name(), columns) if name in _PAIRS:
            yield from ((each, max(depth - 1, 0)) for each in columns)
        case ast.Call(ast.Attribute(inner)) if name in vocabulary.VIEWS and not project.called(node):
            yield inner, max(depth - (name == "items"), 0)
        case ast.Call(ast.Attribute(inner)) if vocabulary.writes_in_place(name) or name in _VIEWS:
            yield inner, depth
        case _:
            sources = (each for each in earlier(project, node) if each is not node)
            yield from ((each, depth) for each in sources if not is_default(code, each, each))


class _Forwards:
    """A depth is the number of containers around the tensor."""

    def __init__(self, project: Project, end: ast.AST | None) -> None:
        self._project, self._code, self._end = project, project.code, end
        self._seen: set[ast.AST] = set()
        self._open = 0
        self.uses = Uses()

    def store(self, target: ast.AST, depth: int) -> None:
        code = self._code
        match target:
            case ast.Tuple(items) | ast.List(items):
                for each in items:
                    self.store(each, max(depth - 1, 0))
            case ast.Subscript(container, key) if depth or not self._is_tensor_item(container, key):
                self._put_into(container, depth + 1)
            case ast.Name() | ast.arg() | ast.Attribute() if target not in self.uses.holders:
                self.uses.holders.add(target)
                for read in readers(code, target):
                    if self._project.share_program(target, read) and not self._only_describes(read):
                        self.uses.reads.append((target, read))
                        self.value(read, depth)

    def value(self, node: ast.AST, depth: int) -> None:
        if node in self._seen or node is self._end:
            return
        if len(self._seen) > _BUDGET or depth > _MOST_DEPTH or self._open > _MOST_OPEN:
            self.uses.is_cut_short = True
            return
        self._seen.add(node)
        self._open += 1
        self._step(node, depth)
        self._open -= 1

    def _step(self, node: ast.AST, depth: int) -> None:
        code = self._code
        match parent := code.parent(node):
            case ast.AugAssign(target) if target is node:
                self.uses.writes += [parent] * (depth == 0)
            case ast.Subscript(container, key) if container is node:
                self._item(parent, key, depth)
            case ast.Attribute(_, name):
                self._member(parent, name, depth)
            case ast.Assign(targets):
                for each in targets:
                    self.store(each, depth)
            case ast.AnnAssign(target) | ast.NamedExpr(target):
                self.store(target, depth)
            case ast.For(target) | ast.comprehension(target) if parent.iter is node:
                self.store(target, max(depth - 1, 0))
            case ast.Tuple(items) if names := self._unpacking(parent):
                self.store(names[items.index(node)], depth)  # type: ignore[arg-type]
            case ast.Tuple() | ast.List() | ast.Dict() | ast.ListComp() | ast.GeneratorExp() | ast.DictComp():
                self.value(parent, depth + 1)
            case ast.IfExp(test) if test is not node:
                self.value(parent, depth)
            case ast.Return():
                for each in callers(code, code.scope_of(parent)):
                    if self._project.share_program(node, each):
                        self.value(each, depth)
            case ast.keyword("out"):
                self.uses.writes.append(parent)
            case ast.keyword() if isinstance(call := code.parent(parent), ast.Call):
                self._argument(call, node, depth)
            case ast.Call(function) if function is not node:
                self._argument(parent, node, depth)

    def _item(self, item: ast.Subscript, key: ast.expr, depth: int) -> None:
        if isinstance(item.ctx, ast.Load) or isinstance(self._code.parent(item), ast.AugAssign):
            self.value(item, depth if isinstance(key, ast.Slice) else max(depth - 1, 0))
        elif depth == 0 and isinstance(item.ctx, ast.Store) and not self._is_name(key):
            self.uses.writes.append(self._code.parent(item) or item)

    def _member(self, member: ast.Attribute, name: str, depth: int) -> None:
        call = self._code.parent(member)
        if not isinstance(call, ast.Call) or call.func is not member:
            if name in _VIEWS and depth == 0:
                self.value(member, 0)
        elif depth:
            if name in ("values", "items", "get", "pop", "copy"):
                self.value(call, depth + {"items": 1, "get": -1, "pop": -1}.get(name, 0))
        elif vocabulary.writes_in_place(name):
            self.uses.writes.append(call)
            self.value(call, 0)
        elif name in _VIEWS:
            self.value(call, 0)

    def _argument(self, call: ast.Call, given: ast.AST, depth: int) -> None:
        project, name, is_first = self._project, last_name(call), given in call.args[:1]
        called = project.called(call)
        if called.startswith("torch.optim.") or name == "Parameter":
            self.uses.is_trained = True
        is_in_place = (
            vocabulary.writes_in_place(name) or getattr(keyword(call, "inplace"), "value", 0) is True
        )
        if is_first and depth == 0 and (is_in_place if called else self._is_in_place_layer(call.func)):
            self.uses.writes.append(call)
        elif is_first and (name in _SHARING or name in _SAME_ITEMS):
            self.value(call, depth)
        elif name in _PAIRS or name == "dict":
            self.value(call, depth + 1)
        elif isinstance(call.func, ast.Attribute) and name in ("append", "insert", "extend", "update", "put"):
            self._put_into(call.func.value, depth + (name not in ("extend", "update")))
        for read in members_named(project, self._member_set_by(call, given), call):
            self.value(read, depth)
        for function in callees(self._code, call) or self._possible_callees(call):
            if project.share_program(call, function) and (
                parameter := parameter_for(self._code, function, call, given)
            ):
                self.store(parameter, depth)

    def _member_set_by(self, call: ast.Call, given: ast.AST) -> str:
        """The attribute that a dataclass, a namespace, `setattr` or `register_buffer` keeps it in."""
        name, parent = last_name(call), self._code.parent(given)
        if name in ("setattr", "register_buffer"):
            return next(filter(None, map(spelled, call.args)), "")
        classes = self._project.named(name, ast.ClassDef, call) if name else []
        if isinstance(parent, ast.keyword):
            return (parent.arg or "") if classes or name.endswith("Namespace") else ""
        fields = [each.target for owner in classes for each in owner.body if isinstance(each, ast.AnnAssign)]
        return next(
            (last_name(field) for field, each in zip(fields, call.args, strict=False) if each is given), ""
        )

    def _is_in_place_layer(self, layer: ast.AST) -> bool:
        """As `nn.ReLU(inplace=True)` is, alone or first in a `Sequential`."""

        def step(each: ast.AST) -> Iterable[ast.AST]:
            match each:
                case ast.Call(args=[first, *_]) if last_name(each) == "Sequential":
                    return [first]
                case ast.Call(ast.Attribute(inner, name)) if name in KEEPS_MODULE:
                    return [inner]
            return earlier(self._project, each)

        made = (each for each in ends_of(self._code, layer, step).found if isinstance(each, ast.Call))
        return any(getattr(keyword(each, "inplace"), "value", False) is not False for each in made)

    def _possible_callees(self, call: ast.Call) -> list[ast.FunctionDef]:
        """Where the source does not show which: each function of that name, and each callable object."""
        project, name = self._project, last_name(call)
        if project.called(call).startswith(("torch.", "numpy.")) or hasattr(builtins, name):
            return []
        made = [each for each in origins_of(project, call.func).found if each is not call.func]
        is_object = not name or any(not project.called(each).startswith("torch.") for each in made)
        names = {name, *map(last_name, made), *(CALLED_AS_OBJECT if is_object else ())} - {"", *KEEPS_MODULE}
        return [each for one in sorted(names) for each in project.named(one, ast.FunctionDef, call)]

    def _put_into(self, container: ast.AST, depth: int) -> None:
        if isinstance(container, ast.Subscript):
            self._put_into(container.value, depth + 1)
        elif isinstance(container, ast.Name | ast.Attribute) and depth:
            for binder in writers(self._code, container):
                if self._project.share_program(container, binder):
                    self.store(binder, depth)

    def _unpacking(self, values: ast.Tuple) -> list[ast.expr] | None:
        match self._code.parent(values):
            case ast.Assign([ast.Tuple(targets)]) if len(targets) == len(values.elts):
                return targets
        return None

    def _is_tensor_item(self, container: ast.expr, key: ast.expr) -> bool:
        """A tensor or an array copies what is stored in it, and a list or a dict keeps it."""
        if isinstance(key, ast.Slice | ast.Tuple):
            return True
        makers = memory_behind(self._project, container).makers
        return all(last_name(each).removesuffix("_like") in vocabulary.FACTORIES for each in makers)

    def _is_name(self, key: ast.expr) -> bool:
        """A key of a mapping, such as a batch that has a `to()` of its own."""
        loops = (
            (loop_of(self._project, each) for each in writers(self._code, key))
            if isinstance(key, ast.Name)
            else ()
        )
        return spelled(key) is not None or any(
            each and last_name(each.iter) in ("keys", "items") for each in loops
        )

    def _only_describes(self, read: ast.AST) -> bool:
        parent = self._code.parent(read)
        return last_name(parent) in (_ONLY_DESCRIBE if isinstance(parent, ast.Attribute) else ("len",))
