"""NCCL counts elements where gloo compares shapes, and takes uneven parts and 8-bit floats."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.distributed as dist

from devfix.common.device_names import is_gpu
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.private import distributed, untraced
from devfix.runtime.core.tags import device_of
from devfix.runtime.cuda_rules import wording


def install() -> None:
    for names, method in (
        (distributed.GATHERS_INTO_ONE, _gather_into_one),
        (distributed.SCATTERS_FROM_ONE, _scatter_from_one),
        (["allgather"], _gather_into_list),
        (["reduce_scatter"], _scatter_from_list),
        (["alltoall"], _exchange_lists),
    ):
        for name in names:
            if hasattr(dist.ProcessGroup, name):
                around(name, dist.ProcessGroup)(_only_for_nccl(method))
    for name in (*distributed.GATHERS_INTO_ONE, "allgather", "alltoall", "alltoall_base"):
        if hasattr(dist.ProcessGroup, name):
            around(name, dist.ProcessGroup)(_only_for_nccl(_send_as_bytes))


def _only_for_nccl(method: Function) -> Function:
    def wrapper(original: Function, group: Any, *args: Any, **kwargs: Any) -> Any:
        first = args[0] if len(args) > 1 else None
        while isinstance(first, list) and first:
            first = first[0]
        if not (isinstance(first, torch.Tensor) and is_gpu(device_of(first)) and distributed.has_nccl(group)):
            return original(group, *args, **kwargs)
        with untraced():
            return method(original, group, *args, **kwargs)

    return wrapper


def _send_as_bytes(original: Function, group: Any, *args: Any, **kwargs: Any) -> Any:
    return original(group, *map(_as_bytes, args), **kwargs)


def _as_bytes(value: Any) -> Any:
    if isinstance(value, list):
        return [_as_bytes(each) for each in value]
    is_eight_bit_float = isinstance(value, torch.Tensor) and value.is_floating_point() and value.itemsize == 1
    return value.detach().view(torch.uint8) if is_eight_bit_float else value


def _gather_into_one(original: Function, group: Any, whole: Any, part: Any, *args: Any, **kwargs: Any) -> Any:
    if whole.numel() != group.size() * part.numel():
        raise ValueError(wording.GATHERED_SIZE)
    return original(group, _flat(whole), _flat(part), *args, **kwargs)


def _scatter_from_one(
    original: Function, group: Any, part: Any, whole: Any, *args: Any, **kwargs: Any
) -> Any:
    if whole.numel() != group.size() * part.numel():
        raise ValueError(wording.SCATTERED_SIZE)
    return original(group, _flat(part), _flat(whole), *args, **kwargs)


def _gather_into_list(
    original: Function, group: Any, outputs: Any, own: Any, *args: Any, **kwargs: Any
) -> Any:
    if not _needs_padding(group, own, outputs):
        return original(group, outputs, own, *args, **kwargs)
    received = _padded(outputs[0], outputs[0])
    work = original(group, [received], _padded(own, outputs[0]), *args, **kwargs)
    return _delivered(work, received, outputs[0])


def _scatter_from_list(
    original: Function, group: Any, own: Any, inputs: Any, *args: Any, **kwargs: Any
) -> Any:
    if not _needs_padding(group, own, inputs):
        return original(group, own, inputs, *args, **kwargs)
    received = _padded(own, inputs[0])
    work = original(group, received, [_padded(inputs[0], inputs[0])], *args, **kwargs)
    return _delivered(work, received, own)


def _exchange_lists(_: Function, group: Any, outputs: Any, inputs: Any, *__: Any, **___: Any) -> Any:
    """Always as one tensor, since a rank cannot tell whether the parts of the others are even."""
    output_sizes, input_sizes = ([each.numel() for each in parts] for parts in (outputs, inputs))
    received = outputs[0].new_empty(sum(output_sizes))
    sent = torch.cat([each.detach().reshape(-1) for each in inputs])
    work = dist.distributed_c10d.all_to_all_single(received, sent, output_sizes, input_sizes, group, True)
    return _delivered(work, received.split(output_sizes), outputs)


def _flat(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().view(-1) if tensor.is_contiguous() else tensor


def _needs_padding(group: Any, own: Any, parts: Any) -> bool:
    """Whether only the shapes stand between gloo and a call that NCCL takes."""
    if not isinstance(own, list) or len(parts[0]) != group.size():
        return False
    fits = own[0].numel() == parts[0][group.rank()].numel()
    return fits and any(part.shape != own[0].shape for part in parts[0])


def _padded(tensors: Sequence[torch.Tensor], parts: Sequence[torch.Tensor]) -> list[torch.Tensor]:
    """Flat copies, each as long as the largest of `parts`."""
    size = max(part.numel() for part in parts)
    return [torch.cat([each.detach().reshape(-1), each.new_zeros(size - each.numel())]) for each in tensors]


def _delivered(work: Any, received: Sequence[torch.Tensor], outputs: Sequence[torch.Tensor]) -> Any:
    work.wait()
    for flat, output in zip(received, outputs, strict=True):
        output.data.copy_(flat[: output.numel()].view(output.shape))
    return work
