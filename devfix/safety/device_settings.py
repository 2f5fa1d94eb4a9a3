"""A setting such as `device` or `args.gpu` named the right device in this run, and need not in another."""

import ast
from collections.abc import Iterator

from devfix.analysis import vocabulary
from devfix.analysis.calls import methods
from devfix.analysis.code import Code, last_name
from devfix.analysis.modules import module_moves
from devfix.analysis.reach import Usage
from devfix.analysis.settings import (
    are_computed_apart,
    conditions,
    expressions_behind,
    follows_tensor,
    options,
    possible_split,
)
from devfix.analysis.values.kinds import values_of
from devfix.analysis.variables import statement_of, writers
from devfix.safety.moved_value import Hazards, MovedValue


def hazards(moved: MovedValue) -> Hazards:
    code, device = moved.code, moved.device
    if device is None:
        return
    if moved.device_owner or follows_tensor(code, device):
        yield from _of_another_tensor(moved)
        return
    name = f"`{moved.effect.device}`"
    own = options(code, device)
    if (split := possible_split(code)) and _feeds_several_modules(moved):
        yield split, f"this may put a module on another GPU than {name}"
    for placing in _placings(moved):
        for branch in _deciding(moved, placing):
            if not _is_decided_alike(code, branch, device):
                yield branch.test, f"this decides where the other operand is, and {name} does not follow it"
        given = vocabulary.device_given(placing)
        if given is None or follows_tensor(code, given):
            continue
        if own != options(code, given) or are_computed_apart(code, device, given):
            yield placing, f"this places the other operand by another setting than {name}"
    if not (
        isinstance(device, ast.Name) and any(isinstance(each, ast.arg) for each in writers(code, device))
    ):
        for value in (
            each for other_operand in moved.other_operands for each in values_of(code, other_operand).found
        ):
            if value.kind == "cpu" and value.is_off_path:
                yield value.node, f"the other operand may come from here, on the CPU, whatever {name} is"
    if (owner := code.class_of(moved.node)) and not _is_told_its_device(moved, owner):
        for call in (*code.named("DataParallel", ast.Call), *module_moves(code)):
            given = vocabulary.device_given(call)
            is_alike = given is not None and last_name(given) == last_name(device)
            if code.may_not_have_run(call) and not is_alike:
                yield call, f"this moves a module, and {name} would not follow"


def _is_told_its_device(moved: MovedValue, owner: ast.ClassDef) -> bool:
    """An object that is no module, and meets none here, goes by an argument that no module's move changes."""
    code, device = moved.code, moved.device
    is_module = methods(code, owner, "forward") or any("Module" in last_name(each) for each in owner.bases)
    meets_module = any(each.holders for each in moved.symptom.mismatch.operands)
    return isinstance(device, ast.Name) and _is_parameter(code, device) and not (is_module or meets_module)


def _feeds_several_modules(moved: MovedValue) -> bool:
    """Whether it is placed before the call that failed, in a class that is built in several places."""
    code, frames = moved.code, moved.symptom.mismatch.frames
    failing = code.node_at(frames[0].span) if frames else None
    owner = code.class_of(failing) if failing else None
    calls = filter(None, (code.node_at(frame.span) for frame in frames))
    if owner is None or any(code.contains(each, moved.node) for each in (owner, *calls)):
        return False
    return len(code.named(owner.name, ast.Call)) > 1


def _of_another_tensor(moved: MovedValue) -> Hazards:
    """A tensor's device is right for what is computed with it, and only while its call lasts."""
    code, name = moved.code, f"`{moved.effect.device}`"
    wrappers, split = code.named("DataParallel", ast.Call), possible_split(code)
    if "self.parameters()" in moved.effect.device:
        yield from ((each, f"a replica has no parameters, so {name} would fail in it") for each in wrappers)
    if split and not moved.follows_staying_operand(split):
        yield split, f"this may put a module on another GPU than {name}"
    for usage in moved.usages if last_name(code.scope_of(moved.node)) != "__init__" else ():
        if _is_cache(moved, usage):
            yield (
                usage.node,
                f"this keeps {moved.label}, and a later call may be on another device than the first",
            )


def _is_cache(moved: MovedValue, usage: Usage) -> bool:
    """It is kept beyond the call, and not made again for another device."""
    code = moved.code
    if usage.kind != "store" or isinstance(code.scope_of(usage.node), ast.Module):
        return False
    if isinstance(usage.node, ast.Return):
        return True
    tests = [each.test for each in code.ancestors(usage.node) if isinstance(each, ast.If)]
    tested = (part for each in tests for part in expressions_behind(code, each))
    if not tests or any(last_name(each) == "device" or _identifies_owner(moved, each) for each in tested):
        return False
    place, statement = _place_name(usage.node), statement_of(code, usage.node)
    names = [each for test in tests for each in ast.walk(test) if isinstance(each, ast.Name)]
    asks_state = any(isinstance(each, ast.Attribute) for test in tests for each in ast.walk(test))
    if not asks_state and all(each.id not in ("self", place) and _is_parameter(code, each) for each in names):
        return False  # The caller decides each time, whatever was kept.
    # `mean = 0.9 * mean + ...` is made again on every call.
    if isinstance(statement, ast.Assign) and any(
        isinstance(each, ast.BinOp) and place in (last_name(each.left), last_name(each.right))
        for each in ast.walk(statement.value)
    ):
        return False
    # Far from the run, any `if` may stand around a store. That of a cache asks what it holds.
    is_near = not usage.occurrence.is_off_path or code.scope_of(usage.node) is code.scope_of(moved.node)
    asked = (part for each in tests for part in expressions_behind(code, each, 1))
    return is_near or any(place in (last_name(each), getattr(each, "value", None)) for each in asked)


def _is_parameter(code: Code, name: ast.Name) -> bool:
    binders = writers(code, name)
    return bool(binders) and all(isinstance(each, ast.arg) for each in binders)


def _identifies_owner(moved: MovedValue, key: ast.AST) -> bool:
    """As in `state[weight]` and `id(weight)`: each tensor that names the device has an entry of its own."""
    match key:
        case (
            ast.Subscript(slice=tensor)
            | ast.Call(ast.Name("id"), [tensor])
            | ast.Compare(tensor, [ast.NotIn()])
        ):
            return moved.device_owner is not None and ast.unparse(tensor) == ast.unparse(moved.device_owner)
    return False


def _place_name(store: ast.AST) -> str:
    """`cache` for `self.cache`, `cache[key]` and `cache.append(...)`."""
    if isinstance(store, ast.Call) and isinstance(store.func, ast.Attribute):
        store = store.func.value
    while isinstance(store, ast.Subscript):
        store = store.value
    return last_name(store)


def _placings(moved: MovedValue) -> Iterator[ast.Call]:
    """The calls that put the operands that stay on their device."""
    for staying in moved.symptom.staying_operands:
        placement = moved.symptom.evidence.deciding(staying)
        for frame in placement.frames[:1] if placement and placement.chosen != "default" else ():
            if isinstance(call := moved.code.node_at(frame.span), ast.Call):
                yield call


def _deciding(moved: MovedValue, placing: ast.Call) -> Iterator[ast.If | ast.IfExp]:
    """The conditions without which the operand exists all the same, but is not moved."""
    code = moved.code
    operand = placing.func.value if isinstance(placing.func, ast.Attribute) else None
    if last_name(placing) not in ("to", "cuda") or not isinstance(operand, ast.Name | ast.Attribute):
        return
    for around in code.ancestors(placing):
        if isinstance(around, ast.If | ast.IfExp) and not code.contains(around, moved.node):
            binders = writers(code, operand)
            if not binders or not all(code.contains(around, each) for each in binders):
                yield around


def _is_decided_alike(code: Code, branch: ast.If | ast.IfExp, device: ast.AST) -> bool:
    text = ast.unparse(device)
    sides = (side if isinstance(side, list) else [side] for side in (branch.body, branch.orelse))
    if all(any(text in ast.unparse(each) for each in side) for side in sides):
        return True
    tested = set(conditions(code, branch.test))
    made_of = list(expressions_behind(code, device))
    has_cpu_side = any(vocabulary.says_cpu(each) for each in made_of)
    return has_cpu_side and bool(tested) and tested <= set(conditions(code, device))
