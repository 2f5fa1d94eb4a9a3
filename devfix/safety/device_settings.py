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
    follows_tensor,
    ingredients,
    options,
    possible_split,
)
from devfix.analysis.values.kinds import values_of
from devfix.analysis.variables import statement_of, writers
from devfix.safety.subject import Hazards, Subject


def hazards(subject: Subject) -> Hazards:
    code, device = subject.code, subject.device
    if device is None:
        return
    if subject.device_owner or follows_tensor(code, device):
        yield from _of_another_tensor(subject)
        return
    name = f"`{subject.effect.device}`"
    own = options(code, device)
    if (split := possible_split(code)) and _feeds_several_modules(subject):
        yield split, f"this may put a module on another GPU than {name}"
    for placing in _placings(subject):
        for branch in _deciding(subject, placing):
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
        for value in (each for partner in subject.partners for each in values_of(code, partner).found):
            if value.kind == "cpu" and value.is_off_path:
                yield value.node, f"the other operand may come from here, on the CPU, whatever {name} is"
    if (owner := code.class_of(subject.node)) and not _is_told_its_device(subject, owner):
        for call in (*code.named("DataParallel", ast.Call), *module_moves(code)):
            given = vocabulary.device_given(call)
            is_alike = given is not None and last_name(given) == last_name(device)
            if code.may_not_have_run(call) and not is_alike:
                yield call, f"this moves a module, and {name} would not follow"


def _is_told_its_device(subject: Subject, owner: ast.ClassDef) -> bool:
    """An object that is no module, and meets none here, goes by an argument that no module's move changes."""
    code, device = subject.code, subject.device
    is_module = methods(code, owner, "forward") or any("Module" in last_name(each) for each in owner.bases)
    meets_module = any(each.holders for each in subject.symptom.mismatch.operands)
    return isinstance(device, ast.Name) and _is_parameter(code, device) and not (is_module or meets_module)


def _feeds_several_modules(subject: Subject) -> bool:
    """Whether it is placed before the call that failed, in a class that is built in several places."""
    code, frames = subject.code, subject.symptom.mismatch.frames
    failing = code.node_at(frames[0].span) if frames else None
    owner = code.class_of(failing) if failing else None
    calls = filter(None, (code.node_at(frame.span) for frame in frames))
    if owner is None or any(code.contains(each, subject.node) for each in (owner, *calls)):
        return False
    return len(code.named(owner.name, ast.Call)) > 1


def _of_another_tensor(subject: Subject) -> Hazards:
    """A tensor's device is right for what is computed with it, and only while its call lasts."""
    code, name = subject.code, f"`{subject.effect.device}`"
    wrappers, split = code.named("DataParallel", ast.Call), possible_split(code)
    if "self.parameters()" in subject.effect.device:
        yield from ((each, f"a replica has no parameters, so {name} would fail in it") for each in wrappers)
    if split and not subject.follows_partner(split):
        yield split, f"this may put a module on another GPU than {name}"
    for usage in subject.usages if last_name(code.scope_of(subject.node)) != "__init__" else ():
        if _is_cache(subject, usage):
            yield (
                usage.node,
                f"this keeps {subject.label}, and a later call may be on another device than the first",
            )


def _is_cache(subject: Subject, usage: Usage) -> bool:
    """It is kept beyond the call, and not made again for another device."""
    code = subject.code
    if usage.kind != "store" or isinstance(code.scope_of(usage.node), ast.Module):
        return False
    if isinstance(usage.node, ast.Return):
        return True
    tests = [each.test for each in code.ancestors(usage.node) if isinstance(each, ast.If)]
    tested = (part for each in tests for part in ingredients(code, each))
    if not tests or any(last_name(each) == "device" or _identifies_owner(subject, each) for each in tested):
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
    is_near = not usage.carrier.is_off_path or code.scope_of(usage.node) is code.scope_of(subject.node)
    asked = (part for each in tests for part in ingredients(code, each, 1))
    return is_near or any(place in (last_name(each), getattr(each, "value", None)) for each in asked)


def _is_parameter(code: Code, name: ast.Name) -> bool:
    binders = writers(code, name)
    return bool(binders) and all(isinstance(each, ast.arg) for each in binders)


def _identifies_owner(subject: Subject, key: ast.AST) -> bool:
    """As in `state[weight]` and `id(weight)`: each tensor that names the device has an entry of its own."""
    match key:
        case (
            ast.Subscript(slice=tensor)
            | ast.Call(ast.Name("id"), [tensor])
            | ast.Compare(tensor, [ast.NotIn()])
        ):
            return subject.device_owner is not None and ast.unparse(tensor) == ast.unparse(
                subject.device_owner
            )
    return False


def _place_name(store: ast.AST) -> str:
    """`cache` for `self.cache`, `cache[key]` and `cache.append(...)`."""
    if isinstance(store, ast.Call) and isinstance(store.func, ast.Attribute):
        store = store.func.value
    while isinstance(store, ast.Subscript):
        store = store.value
    return last_name(store)


def _placings(subject: Subject) -> Iterator[ast.Call]:
    """The calls that put the operands that stay on their device."""
    for anchor in subject.symptom.anchors:
        placement = subject.symptom.evidence.deciding(anchor)
        for frame in placement.frames[:1] if placement and placement.chosen != "default" else ():
            if isinstance(call := subject.code.node_at(frame.span), ast.Call):
                yield call


def _deciding(subject: Subject, placing: ast.Call) -> Iterator[ast.If | ast.IfExp]:
    """The conditions without which the operand exists all the same, but is not moved."""
    code = subject.code
    moved = placing.func.value if isinstance(placing.func, ast.Attribute) else None
    if last_name(placing) not in ("to", "cuda") or not isinstance(moved, ast.Name | ast.Attribute):
        return
    for around in code.ancestors(placing):
        if isinstance(around, ast.If | ast.IfExp) and not code.contains(around, subject.node):
            binders = writers(code, moved)
            if not binders or not all(code.contains(around, each) for each in binders):
                yield around


def _is_decided_alike(code: Code, branch: ast.If | ast.IfExp, device: ast.AST) -> bool:
    text = ast.unparse(device)
    sides = (side if isinstance(side, list) else [side] for side in (branch.body, branch.orelse))
    if all(any(text in ast.unparse(each) for each in side) for side in sides):
        return True
    tested = set(conditions(code, branch.test))
    made_of = list(ingredients(code, device))
    has_cpu_side = any(vocabulary.says_cpu(each) for each in made_of)
    return has_cpu_side and bool(tested) and tested <= set(conditions(code, device))
