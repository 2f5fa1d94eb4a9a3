"""Code that did not run uses the moved value too, and needs it where it was."""

import ast

from devfix.analysis import vocabulary
from devfix.analysis.calls import classes_of, methods
from devfix.analysis.code import Code, last_name
from devfix.analysis.reach import Usage
from devfix.analysis.settings import follows_tensor, options
from devfix.analysis.values.kinds import Value, values_of
from devfix.analysis.variables import writers
from devfix.safety.moved_value import Hazards, MovedValue

_HOST_MEMORY = ("share_memory", "share_memory_", "pin_memory")


def hazards(moved: MovedValue) -> Hazards:
    code, to_host = moved.code, moved.effect.device == "cpu"
    owner = moved.device_owner
    # Where the tensor that names the device is on the CPU, so is the moved value.
    followed = {each.node for each in values_of(code, owner).found} if owner else set()
    label = "what this loads" if moved.effect.how == "loaded" else moved.label
    for usage in moved.usages:
        is_unchecked = usage.occurrence.is_off_path or not code.was_seen(usage.node)
        is_meant_for_host = (
            vocabulary.runs_in_loader(code, usage.node) or last_name(usage.node) in _HOST_MEMORY
        )
        if not to_host and (is_meant_for_host or (usage.kind == "host" and is_unchecked)):
            yield usage.node, f"this needs {label} on the CPU"
        if usage.kind == "save" and not to_host and moved.effect.how != "module":
            yield from _loaded_onto_host(code, label)
        for value in _other_operands(code, usage):
            if (
                value.node in followed
                or code.contains(moved.node, value.node)
                or not (is_unchecked or value.is_off_path)
                or _fills_the_same_record(code, moved.node, value.node)
            ):
                continue
            if to_host and value.kind == "placed":
                yield usage.node, f"this uses {label} with a tensor that is on a GPU"
            elif not to_host and value.kind in ("cpu", "array"):
                yield value.node, f"this is on the CPU, and is used with {label}"
    if not to_host and moved.effect.how != "buffer":
        yield from _shared_between_gpus(moved)
    if moved.effect.how == "module":
        yield from _called_with_host_data(moved)


def _fills_the_same_record(code: Code, one: ast.AST, other: ast.AST) -> bool:
    """As `state["sum"] = ...` on both branches of an `if`, with a `state` for each pass. These never meet."""
    records = [_record_filled_by(code, each) for each in (one, other)]
    if records[0] is None or records[1] is None or records[0].id != records[1].id:
        return False
    choice = next((each for each in code.ancestors(one) if code.contains(each, other)), None)
    if not isinstance(choice, ast.If) or len({_is_in_else(code, choice, each) for each in (one, other)}) < 2:
        return False
    passes = (each for each in code.ancestors(choice) if isinstance(each, ast.For | ast.While))
    this_pass = next(passes, code.scope_of(choice))
    fetches = [code.parent(each) for each in writers(code, records[0])]
    return bool(fetches) and all(
        isinstance(each, ast.Assign)
        and isinstance(each.value, ast.Subscript | ast.Call | ast.Dict)
        and code.contains(this_pass, each)
        for each in fetches
    )


def _record_filled_by(code: Code, value: ast.AST) -> ast.Name | None:
    match code.parent(value):
        case ast.Assign([ast.Subscript(ast.Name() as record)]):
            return record
    return None


def _is_in_else(code: Code, choice: ast.If, node: ast.AST) -> bool:
    return any(code.contains(each, node) for each in choice.orelse)


def _loaded_onto_host(code: Code, label: str) -> Hazards:
    for load in code.named("load", ast.Call):
        if (
            vocabulary.package_of(code, load) in ("torch", "pickle")
            and not code.was_seen(load)
            and not load.args[1:]
            and not vocabulary.device_given(load)
        ):
            yield load, f"{label} is saved, and this would then load it onto a GPU"


def _shared_between_gpus(moved: MovedValue) -> Hazards:
    """Two of its users are placed by different options, so no one device suits it."""
    code, deciders = moved.code, {}
    if moved.device_owner and not any(each.kind == "store" for each in moved.usages):
        return
    for usage in moved.usages:
        for value in _other_operands(code, usage):
            given = vocabulary.device_given(value.node) if isinstance(value.node, ast.Call) else None
            if value.kind == "placed" and given and not follows_tensor(code, given):
                deciders[frozenset(options(code, given))] = value.node
    if len(deciders) > 1:
        yield (
            deciders[max(deciders, key=len)],
            f"this may be on another GPU than the other users of {moved.label}",
        )


def _other_operands(code: Code, usage: Usage) -> list[Value]:
    found = []
    for other_operand in usage.other_operands:
        values = values_of(code, other_operand).found
        # After `if cuda: x = x.cuda()`, `x` is on the CPU only when all else is.
        is_moved_on_request = any(each.kind == "placed" and _moves_itself(code, each.node) for each in values)
        found += [each for each in values if not (is_moved_on_request and each.kind == "cpu")]
    return found


def _moves_itself(code: Code, call: ast.AST) -> bool:
    statement = next((each for each in code.ancestors(call) if isinstance(each, ast.Assign)), None)
    if statement is None or not isinstance(call, ast.Call) or not isinstance(call.func, ast.Attribute):
        return False
    targets = {last_name(each) for target in statement.targets for each in ast.walk(target)}
    return last_name(call.func.value) in targets and isinstance(code.parent(statement), ast.If)


def _called_with_host_data(moved: MovedValue) -> Hazards:
    """A module's other methods take inputs too, and some hand its tensors to NumPy."""
    code = moved.code
    for owner in classes_of(code, moved.node):
        for usage in moved.usages:
            is_method_call = (
                isinstance(usage.node, ast.Call)
                and usage.occurrence.is_alias
                and usage.occurrence.is_off_path
            )
            for method in methods(code, owner, last_name(usage.node)) if is_method_call else ():
                for call in code.named("numpy", ast.Call, method):
                    if "cpu" not in map(last_name, ast.walk(call)):
                        yield call, f"this needs {moved.label} on the CPU"
