"""Finds the transfers whose copy the program counts on. With no GPU they would make none."""

import ast
import functools
from collections.abc import Sequence
from dataclasses import dataclass

from devfix.analysis import vocabulary
from devfix.analysis.calls import classes_of, keyword
from devfix.analysis.code import end_of, last_name, start_of
from devfix.analysis.cuda.api import LEGACY_TYPE
from devfix.analysis.device_strings import index_of, spelled
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.programs import Project, callers_above, loop_of
from devfix.analysis.values import memory
from devfix.analysis.values.evaluation import evaluate, is_index
from devfix.analysis.values.origins import origins_of
from devfix.analysis.values.receivers import overriding_class
from devfix.analysis.variables import Binder, statement_of, writers

_CHANGES_WEIGHTS = ("step", "backward", "zero_grad", "load_state_dict", "fit", "copy_", "mul_", "add_")
_OF_MODULES = ("parameters", "state_dict", "load_state_dict", "train", "eval")
_LOOPS = ast.For | ast.While | ast.ListComp | ast.DictComp | ast.GeneratorExp


@dataclass(frozen=True)
class Transfer:
    call: ast.Call
    moved: ast.expr
    to_gpu: bool


@dataclass(frozen=True)
class NeededCopy:
    call: ast.Call
    write: ast.AST
    """What would reach both tensors."""
    always: bool
    """A `copy=True` changes nothing where there is a GPU. Else the tensor may already be in place there."""
    is_cut_short: bool = False
    """No write was found, but the search reached a limit."""


def transfer_at(project: Project, node: ast.AST) -> Transfer | None:
    if not isinstance(node, ast.Call):
        return None
    name, given = last_name(node), vocabulary.device_given(node)
    if project.called(node) in ("torch.as_tensor", "torch.asarray") and node.args:
        moved = node.args[0]
    elif len(node.args) == 1 and _is_legacy_type(project, node.func):
        # The CPU's types share the memory of an array or a tensor.
        makers = memory.memory_behind(project, node.args[0]).makers
        is_array = any(project.called(each).startswith(("numpy.", "torch.from_numpy")) for each in makers)
        return Transfer(node, node.args[0], True) if is_array else None
    elif (
        isinstance(node.func, ast.Attribute)
        and not project.called(node)
        and name in ("cpu", "cuda", "to", "type")
    ):
        moved = node.func.value
    else:
        return None
    if name == "type":
        is_gpu = any(_is_legacy_type(project, each) for each in node.args[:1])
        return Transfer(node, moved, True) if is_gpu else None
    if name in ("cpu", "cuda") or vocabulary.says_cpu(given):
        return Transfer(node, moved, name == "cuda")
    values = [each.value for each in evaluate(project, given).found] if given else []
    if values == ["cpu"]:
        return Transfer(node, moved, False)
    is_gpu = any(index_of(each) is not None or is_index(each) for each in values)
    return Transfer(node, moved, True) if is_gpu else None


def _is_legacy_type(project: Project, kind: ast.AST) -> bool:
    names = (spelled(each) or project.qualified(each) for each in origins_of(project, kind).found)
    return any(map(LEGACY_TYPE.fullmatch, names))


def is_on_gpu(project: Project, maker: ast.AST) -> bool | None:
    """For an expression that makes a tensor or an array. None if the source does not tell."""
    called = project.called(maker)
    if transfer := transfer_at(project, maker):
        return transfer.to_gpu
    if not isinstance(maker, ast.Call) or not called:
        return None
    if given := vocabulary.device_given(maker):
        return any(index_of(each.value) is not None for each in evaluate(project, given).found) or None
    if LEGACY_TYPE.fullmatch(called):
        return True
    is_factory = called.startswith("torch.") and last_name(maker) in vocabulary.FACTORIES
    return False if is_factory or called.startswith("numpy.") else None


@functools.lru_cache(maxsize=4096)
def needed_copies(project: Project, path: str, *, between_gpus: bool = False) -> list[NeededCopy]:
    """With `between_gpus`, those that a machine with fewer GPUs may not make."""
    transfers = filter(None, (transfer_at(project, each) for each in project.nodes(path)))
    found = (_needed(project, each, between_gpus) for each in transfers if not keyword(each.call, "copy"))
    return list(filter(None, found))


def _needed(project: Project, transfer: Transfer, between_gpus: bool) -> NeededCopy | None:
    code, call = project.code, transfer.call
    copy = memory.uses_of_value(project, call)
    is_dropped = not (copy.holders or copy.writes or copy.is_cut_short)
    if is_dropped or any(_is_used_as_module(project, read) for _, read in copy.reads):
        return None
    sources = memory.memory_behind(project, transfer.moved)
    sides = {is_on_gpu(project, each) for each in sources.makers if each is not call}
    is_unaffected = (not transfer.to_gpu or sides == {False}) if between_gpus else sides == {transfer.to_gpu}
    if is_unaffected or _is_module(project, transfer, sources):
        return None
    # After `self.x = self.x.cuda()` nothing holds the source.
    replaced = {ast.unparse(each) for each in copy.holders if isinstance(each, ast.Attribute)}
    holders = {
        each: depth
        for each, depth in sources.holders.items()
        if each not in copy.holders and ast.unparse(each) not in replaced
    }
    targets = map(ast.unparse, getattr(code.parent(call), "targets", ()))
    # A state dict is new, and the model still holds what is replaced in it.
    outlives = isinstance(transfer.moved, ast.Name) or (
        sources.is_weight and isinstance(transfer.moved, ast.Subscript)
    )
    if ast.unparse(transfer.moved) in targets and not outlives:
        return None
    source = memory.uses_of_holders(project, holders, call)
    # After `if flag: x = x.cuda()`, a use of `x` is of one of the two, and never of both.
    either = {read for _, read in copy.reads}
    source.reads = [(holder, read) for holder, read in source.reads if read not in either]
    source.writes = [each for each in source.writes if each not in copy.writes]

    is_trained = sources.is_weight or source.is_trained
    for write in copy.writes + _training(project, call) * copy.is_trained:
        scopes = set(map(code.scope_of, callers_above(project, write)))
        # Where the way to a write is not known, it is only known to come after the transfer.
        is_seen = any(
            _is_between(project, holder, write if code.scope_of(holder) in scopes else call, read)
            for holder, read in source.reads
        )
        if sources.is_weight or sources.is_held_elsewhere or is_seen:
            return NeededCopy(call, write, sides == {not transfer.to_gpu})
    made: list[Binder] = [each for each in holders if not isinstance(each, ast.arg)] if not is_trained else []
    for write in source.writes + _training(project, call) * is_trained:
        if _may_follow(project, call, write, made) and any(
            _is_between(project, holder, write, read) for holder, read in copy.reads
        ):
            return NeededCopy(call, write, not transfer.to_gpu or sides == {False})
    is_shared = bool(holders) or sources.is_weight
    if sources.is_cut_short or (is_shared and (copy.is_cut_short or source.is_cut_short)):
        return NeededCopy(call, call, False, is_cut_short=True)
    # The next layer may work in place on what a hook is given.
    if any(_is_given_to_hook(project, each) for each in sources.makers):
        is_stored = any(
            code.scope_of(each) is not code.scope_of(call) or isinstance(each, ast.Attribute)
            for each in copy.holders
        )
        return NeededCopy(call, call, True) if is_stored and not transfer.to_gpu else None
    # A class that keeps weights is there for a program that trains, in this project or not.
    is_kept = sources.is_weight and any(isinstance(each, ast.Attribute) for each in copy.holders)
    return NeededCopy(call, call, True) if is_kept and not transfer.to_gpu else None


def _is_given_to_hook(project: Project, maker: ast.AST) -> bool:
    if not isinstance(maker, ast.arg):
        return False
    given = [each for call in project.named("register_forward_hook", ast.Call, maker) for each in call.args]
    hooks = [origin for each in given for origin in origins_of(project, each).found]
    function = project.code.scope_of(maker)
    return function in hooks or last_name(function) in filter(None, map(last_name, hooks))


def _is_module(project: Project, transfer: Transfer, sources: memory.Sources) -> bool:
    """Or another object of the project's. Their transfers work in place, and take no `copy`."""
    if isinstance(transfer.call.func, ast.Attribute) and overriding_class(project, transfer.call):
        return not sources.is_weight
    layers = (project.called(each) for each in sources.makers if last_name(each) != "Parameter")
    return bool(classes_of(project.code, transfer.moved)) or any(
        each.startswith("torch.nn.") and not each.startswith("torch.nn.functional.") for each in layers
    )


def _is_used_as_module(project: Project, read: ast.AST) -> bool:
    parent = project.code.parent(read)
    is_called = isinstance(parent, ast.Call) and parent.func is read
    return is_called or (isinstance(parent, ast.Attribute) and parent.attr in _OF_MODULES)


def _training(project: Project, near: ast.AST) -> list[ast.AST]:
    """The calls that may change weights or their gradients."""
    return [each for name in _CHANGES_WEIGHTS for each in project.named(name, ast.Call, near)]


def _is_between(project: Project, holder: Binder, write: ast.AST, read: ast.AST) -> bool:
    """Whether the write may come after the variable gets its value, and before that value is read."""
    code, scope = project.code, project.code.scope_of(holder)
    if not isinstance(read, ast.Name) or code.scope_of(read) is not scope:
        return True
    anew = [each for each in writers(code, read) if _is_always_before(project, each, read)]
    statement = statement_of(code, holder)
    bound = end_of(statement if isinstance(statement, ast.Assign | ast.AnnAssign) else holder)
    return any(
        bound < end_of(each) < start_of(read)
        or _share_loop(project, each, read, anew)
        or _share_loop(project, each, holder, [read])
        for each in callers_above(project, write)
        if code.scope_of(each) is scope
    )


def _is_always_before(project: Project, binder: Binder, read: ast.AST) -> bool:
    statement = statement_of(project.code, binder)
    block = project.code.parent(statement) if isinstance(statement, ast.Assign | ast.AnnAssign) else statement
    is_in_comprehension = isinstance(loop_of(project, binder), ast.comprehension)
    return is_in_comprehension or (
        project.code.contains(block or binder, read) and start_of(binder) < start_of(read)
    )


def _may_follow(project: Project, first: ast.AST, second: ast.AST, made: list[Binder]) -> bool:
    """For one tensor. Each pass of a loop that sets one of the variables `made` has another."""
    code = project.code
    pairs = [
        (one, other)
        for one in callers_above(project, first)
        for other in callers_above(project, second)
        if code.scope_of(one) is code.scope_of(other)
    ]
    # Each call of a function has its own variables.
    pairs = [each for each in pairs if code.scope_of(each[0]) in map(code.scope_of, made)] or pairs
    outlives = not made or any(isinstance(each, ast.Attribute) for each in made)
    if outlives and (not pairs or code.class_of(first)):
        return True
    return any(
        _comes_before(project, one, other) or _share_loop(project, one, other, made[-1:])
        for one, other in pairs
    )


def _comes_before(project: Project, one: ast.AST, other: ast.AST) -> bool:
    opposite = {(test, not truth) for test, truth in conditions_of(project.code, one)}
    return end_of(one) < end_of(other) and opposite.isdisjoint(conditions_of(project.code, other))


def _share_loop(project: Project, one: ast.AST, other: ast.AST, outside: Sequence[ast.AST]) -> bool:
    code = project.code
    loops = (each for each in code.ancestors(one) if isinstance(each, _LOOPS) and code.contains(each, other))
    inner = [site for each in outside for site in callers_above(project, each)]
    return any(not any(code.contains(loop, each) for each in inner) for loop in loops)
