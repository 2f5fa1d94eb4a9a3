"""An `assert` or a `raise` of the program's own that compares devices."""

import ast
from collections.abc import Iterator
from types import FrameType

import torch
from torch import nn

from devfix.common.device_names import GPU, is_device_name, is_gpu, type_of
from devfix.runtime.core.conflict import Argument, Conflict, about
from devfix.runtime.core.tags import device_of
from devfix.runtime.record.failures.conditions import Condition, demanded, raises
from devfix.runtime.record.failures.failure import Failure
from devfix.runtime.record.scope import current_gpu, module_devices, reachable_from
from devfix.trace.records import CHECK, Span

_HELPER_DEPTH = 3
"""The condition may be handed to a helper, which raises."""
_READING_A_DEVICE = ("device", "is_cuda", "is_cpu", "get_device")


def conflict_behind(failure: Failure) -> tuple[Conflict, FrameType] | None:
    if not (raises(failure.frames[0]) if failure.is_raised_by_project else _is_from_unittest(failure)):
        return None
    for frame in failure.own_frames[:_HELPER_DEPTH]:
        for condition in demanded(frame):
            if (tensors := list(_tensors_read(condition))) and (
                found := _violation(failure, condition, tensors)
            ):
                return found, frame
    return None


def _is_from_unittest(failure: Failure) -> bool:
    return "__unittest" in failure.frames[0].f_globals


def _violation(failure: Failure, condition: Condition, tensors: list[torch.Tensor]) -> Conflict | None:
    if all(bool(each) == condition.must_hold for each in condition.values() or [not condition.must_hold]):
        return None
    match condition.node:
        case ast.Attribute(attr="is_cuda" | "is_cpu" as flag):
            return _misplaced(tensors, GPU if (flag == "is_cuda") == condition.must_hold else "cpu")
        case ast.Compare(ops=[ast.Eq() | ast.LtE(), *_], comparators=[*_, last]):
            must_be_equal = condition.must_hold
        case ast.Compare(ops=[ast.NotEq() | ast.Gt(), *_], comparators=[*_, last]):
            must_be_equal = not condition.must_hold
        case _:
            return None
    setting = next(_settings(condition), None)
    if setting is None:
        wants_several = isinstance(last, ast.Constant) and last.value != 1
        is_mixed = must_be_equal and not wants_several and len(set(map(device_of, tensors))) > 1
        return Conflict("operands", CHECK, _arguments(tensors)) if is_mixed else None
    wanted = str(setting.values()[0])
    if not must_be_equal:
        return _misplaced(tensors, GPU) if wanted == "cpu" else None
    found = next((device_of(each) for each in tensors if not _is_on(each, wanted)), None)
    if found and not _is_stale(setting, found):
        return _misplaced(tensors, wanted)
    conflict, node = about("wrong-check", CHECK, wanted, found or device_of(tensors[0])), setting.node
    path = failure.journal.project.path_of(condition.frame.f_code.co_filename)
    conflict.span = Span(path, node.lineno, node.col_offset, node.end_lineno or 0, node.end_col_offset or 0)
    return conflict


def _misplaced(tensors: list[torch.Tensor], wanted: str) -> Conflict | None:
    if is_gpu(wanted) and not torch.cuda.device_count():
        return about("no-gpu", CHECK, GPU, "cpu")
    strays = _arguments([each for each in tensors if not _is_on(each, wanted)])
    home = current_gpu() if wanted == GPU else wanted
    return Conflict("operands" if is_gpu(home) else "host", CHECK, strays, required=home) if strays else None


def _is_on(tensor: torch.Tensor, device: str) -> bool:
    return device in (device_of(tensor), type_of(device_of(tensor)))


def _is_stale(setting: Condition, found: str) -> bool:
    """The device that a module has stored stays as it was when the module moves."""
    parts = (setting.part(each.value) for each in ast.walk(setting.node) if isinstance(each, ast.Attribute))
    owners = (value for part in parts for value in part.values() if isinstance(value, nn.Module))
    return any(module_devices(each) == (found,) for each in owners)


def _arguments(tensors: list[torch.Tensor]) -> list[Argument]:
    return [Argument(each, (CHECK, index), device_of(each)) for index, each in enumerate(tensors)]


def _children(condition: Condition) -> Iterator[Condition]:
    return (
        condition.part(each) for each in ast.iter_child_nodes(condition.node) if isinstance(each, ast.expr)
    )


def _tensors_read(condition: Condition, hops: int = 2) -> Iterator[torch.Tensor]:
    """Those whose devices the expression reads, also through a variable."""
    node = condition.node
    if isinstance(node, ast.Attribute) and node.attr in _READING_A_DEVICE:
        for owner in condition.part(node.value).values():
            if isinstance(owner, torch.Tensor):
                yield owner
            elif ast.unparse(node.value) != "self":
                yield from _behind_property(owner, node.attr)
    elif hops and (assigned := condition.assigned()):
        if not any(isinstance(each, torch.Tensor) for each in condition.values()):
            yield from _tensors_read(assigned, hops - 1)
    else:
        for child in _children(condition):
            yield from _tensors_read(child, hops)


def _behind_property(owner: object, name: str) -> list[torch.Tensor]:
    """An object such as a graph or a batch of boxes has the device of a tensor in it."""
    if name != "device" or not isinstance(getattr(type(owner), name, None), property):
        return []
    device = str(getattr(owner, name))
    parts = (value for _, value, _ in reachable_from({"owner": owner}, {}, 1))
    return [each for each in parts if isinstance(each, torch.Tensor) and device_of(each) == device][:1]


def _settings(condition: Condition) -> Iterator[Condition]:
    """The parts that stand for a device and are read from no tensor."""
    named = (each for each in condition.values()[:1] if isinstance(each, torch.device | str))
    if not any(is_device_name(str(each)) for each in named):
        for child in _children(condition):
            yield from _settings(child)
    elif next(_tensors_read(condition), None) is None:
        yield condition
