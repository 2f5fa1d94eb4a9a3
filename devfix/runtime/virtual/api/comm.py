"""The copies under DataParallel. Its replicas and threads are torch's own code on top of these."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import torch
import torch.cuda.nccl

from devfix.runtime.conflict import Origin
from devfix.runtime.private import untraced
from devfix.runtime.tags import device_of, set_origin
from devfix.runtime.unseen.patching import replace

if TYPE_CHECKING:
    from devfix.runtime.session import Session

Tensors = Sequence[torch.Tensor]


def install(session: "Session") -> None:
    def copy_to(tensor: torch.Tensor, index: int) -> torch.Tensor:
        device = f"cuda:{index}"
        return tensor if device_of(tensor) == device else session.devices.move(tensor, device)

    def scatter(
        tensor: torch.Tensor, devices: Sequence[int], sizes: Sequence[int] | None, dim: int, streams: Any
    ) -> Tensors:
        chunks = tensor.chunk(len(devices), dim) if sizes is None else tensor.split(list(sizes), dim)
        return [copy_to(chunk, index) for chunk, index in zip(chunks, devices, strict=False)]

    def broadcast_coalesced(tensors: Tensors, devices: Sequence[int], buffer_size: int) -> list[Tensors]:
        if any(device_of(tensor) != f"cuda:{devices[0]}" for tensor in tensors):
            raise RuntimeError(f"All tensors must be on devices[0]: {devices[0]}")
        return [list(tensors), *([copy_to(tensor.detach(), i) for tensor in tensors] for i in devices[1:])]

    replace(
        torch._C,
        _scatter=scatter,
        _scatter_out=_scatter_out,
        _gather=_gather,
        _gather_out=lambda tensors, out, dim: out.copy_(_gather(tensors, dim, -1)),
        _broadcast=lambda tensor, devices: [copy_to(tensor, index) for index in devices],
        _broadcast_out=lambda tensor, outputs: [output.copy_(tensor) for output in outputs],
        _broadcast_coalesced=broadcast_coalesced,
    )
    # Without NCCL, torch sums the replicas' gradients with plain transfers.
    replace(torch.cuda.nccl, is_available=lambda tensors: False, version=lambda: (2, 21, 5))


def _scatter_out(tensor: torch.Tensor, outputs: Tensors, dim: int, streams: Any) -> Tensors:
    chunks = tensor.split([output.size(dim) for output in outputs], dim)
    return [output.copy_(chunk) for output, chunk in zip(outputs, chunks, strict=True)]


def _gather(tensors: Tensors, dim: int, destination: int) -> torch.Tensor:
    for position, device in enumerate(map(device_of, tensors)):
        if not device.startswith("cuda"):
            raise RuntimeError(
                "Expected all input tensors to be CUDA tensors, "
                f"but tensor at index {position} has device {device}"
            )
    with untraced():
        gathered = torch.cat(list(tensors), dim)
    if destination >= 0:
        set_origin(gathered, Origin(f"cuda:{destination}"))
    return gathered
