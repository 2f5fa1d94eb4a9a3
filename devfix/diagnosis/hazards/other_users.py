"""Code that did not run uses the moved value too, and needs it where it was."""

import ast

from devfix.diagnosis.dataflow.calls import classes_of, methods
from devfix.diagnosis.dataflow.reach import Usage
from devfix.diagnosis.dataflow.values import Value, values_of
from devfix.diagnosis.evidence.code import Code, last_name
from devfix.diagnosis.hazards.subject import Hazards, Subject


def hazards(subject: Subject) -> Hazards:
    code, to_host = subject.code, subject.effect.device == "cpu"
    owner = subject.device_owner
    # Where the tensor that names the device is on the CPU, so is the moved value.
    followed = {each.node for each in values_of(code, owner)} if owner else set()
    label = "what this loads" if subject.effect.how == "loaded" else subject.label
    for usage in subject.usages:
        is_unchecked = usage.carrier.is_off_path or not code.was_seen(usage.node)
        if usage.kind == "host" and not to_host and (is_unchecked or isinstance(usage.node, ast.Return)):
            yield usage.node, f"this needs {label} on the CPU"
        for value in _partners(code, usage):
            if value.node in followed or not (is_unchecked or value.is_off_path):
                continue
            if to_host and value.kind == "placed":
                yield usage.node, f"this uses {label} with a tensor that is on a GPU"
            elif not to_host and value.kind in ("cpu", "array"):
                yield value.node, f"this is on the CPU, and is used with {label}"
    if subject.effect.how == "module":
        yield from _called_with_host_data(subject)


def _partners(code: Code, usage: Usage) -> list[Value]:
    found = []
    for partner in usage.partners:
        values = values_of(code, partner)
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


def _called_with_host_data(subject: Subject) -> Hazards:
    """A module's other methods take inputs too, and some hand its tensors to NumPy."""
    code = subject.code
    for owner in classes_of(code, subject.node):
        for usage in subject.usages:
            is_method_call = (
                isinstance(usage.node, ast.Call) and usage.carrier.is_alias and usage.carrier.is_off_path
            )
            for method in methods(code, owner, last_name(usage.node)) if is_method_call else ():
                for call in code.named("numpy", ast.Call, method):
                    if "cpu" not in map(last_name, ast.walk(call)):
                        yield call, f"this needs {subject.label} on the CPU"
