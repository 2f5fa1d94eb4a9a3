"""The copies under DataParallel. Its replicas and threads are torch's own code on top of these."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.cuda.nccl

from devfix.common.device_names import gpu_named, is_gpu
from devfix.runtime.core.conflict import Origin
from devfix.runtime.core.patches import replace
from devfix.runtime.core.private import bindings, untraced
from devfix.runtime.core.tags import device_of, set_origin
from devfix.runtime.session import Session

Tensors = Sequence[torch.Tensor]


def install(session: Session) -> None:
    def copy_to(tensor: torch.Tensor, index: int) -> torch.Tensor:
        device = gpu_named(index)
        return tensor if device_of(tensor) == device else session.devices.move(tensor, device)

    def scatter(
        tensor: torch.Tensor, devices: Sequence[int], sizes: Sequence[int] | None, dim: int, streams: Any
    ) -> Tensors:
        chunks = tensor.chunk(len(devices), dim) if sizes is None else tensor.split(list(sizes), dim)
        return [copy_to(chunk, index) for chunk, index in zip(chunks, devices, strict=False)]

    def broadcast_coalesced(tensors: Tensors, devices: Sequence[int], buffer_size: int) -> list[Tensors]:
        if any(device_of(tensor) != gpu_named(devices[0]) for tensor in tensors):
            raise RuntimeError(f"All tensors must be on devices[0]: {devices[0]}")
        return [list(tensors), *([copy_to(tensor.detach(), i) for tensor in tensors] for i in devices[1:])]

    bindings.provide(
        scatter=scatter,
        scatter_into=_scatter_out,
        gather=_gather,
        gather_into=lambda tensors, out, dim: out.copy_(_gather(tensors, dim, -1)),
        broadcast=lambda tensor, devices: [copy_to(tensor, index) for index in devices],
        broadcast_into=lambda tensor, outputs: [output.copy_(tensor) for output in outputs],
        broadcast_coalesced=broadcast_coalesced,
    )
    # Without NCCL, torch sums the replicas' gradients with plain transfers.
    replace(torch.cuda.nccl, is_available=lambda tensors: False, version=lambda: (2, 21, 5))


def _scatter_out(tensor: torch.Tensor, outputs: Tensors, dim: int, streams: Any) -> Tensors:
    chunks = tensor.split([output.size(dim) for output in outputs], dim)
    return [output.copy_(chunk) for output, chunk in zip(outputs, chunks, strict=True)]


def _gather(tensors: Tensors, dim: int, destination: int) -> torch.Tensor:
    for position, device in enumerate(map(device_of, tensors)):
        if not is_gpu(device):
            raise RuntimeError(
                "Expected all input tensors to be CUDA tensors, "
                f"but tensor at index {position} has device {device}"
            )
    with untraced():
        gathered = torch.cat(list(tensors), dim)
    if destination >= 0:
        set_origin(gathered, Origin(gpu_named(destination)))
    return gathered
