"""DataParallel and DDP: where they put tensors, and modules that are not where they ask."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import nn
from torch.nn.parallel import comm

from devfix.common.device_names import GPU, is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.conflict import Argument, Conflict, Slot
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.specs import resolved
from devfix.runtime.core.tags import device_of, origin_of, set_origin
from devfix.runtime.session import Session
from devfix.runtime.wrappers.collectives import CPU_REFUSED, refuses_cpu


def install(session: Session) -> None:
    _record_transfers(session)
    _check_data_parallel(session)
    if torch.distributed.is_available():
        _check_distributed(session)


def _record_transfers(session: Session) -> None:
    def tag(op: str, source: torch.Tensor, results: Iterable[torch.Tensor]) -> None:
        for result in results:
            # On the source's own device the result is a view, and the source keeps its origin.
            if op == "gather" or device_of(result) != device_of(source):
                origin = session.placed("transfer", op, device_of(result), "explicit", origin_of(source))
                set_origin(result, origin)

    @around("scatter", comm)
    def scatter(original: Function, tensor: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        chunks = original(tensor, *args, **kwargs)
        tag("scatter", tensor, chunks)
        return chunks

    @around("broadcast_coalesced", comm)
    def broadcast_coalesced(
        original: Function, tensors: Sequence[torch.Tensor], *args: Any, **kwargs: Any
    ) -> Any:
        replicas = original(tensors, *args, **kwargs)
        for source, *copies in zip(tensors, *replicas, strict=True):
            tag("replicate", source, copies)
        return replicas

    @around("gather", comm)
    def gather(original: Function, tensors: Sequence[torch.Tensor], *args: Any, **kwargs: Any) -> Any:
        gathered = original(tensors, *args, **kwargs)
        tag("gather", tensors[0], [gathered])
        return gathered


def _check_data_parallel(session: Session) -> None:
    def check(op: str, module: nn.Module, primary: str) -> None:
        stray = next((tensor for tensor in _tensors(module) if device_of(tensor) != primary), None)
        if stray is not None:
            error = RuntimeError(
                f"module must have its parameters and buffers on device {primary} (device_ids[0]) "
                f"but found one of them on device: {device_of(stray)}"
            )
            _refuse(session, op, module, stray, (0,), primary, error)
        session.visit(primary)

    @around("forward", nn.DataParallel)
    def forward(original: Function, self: Any, /, *inputs: Any, **kwargs: Any) -> Any:
        if self.device_ids:
            check("DataParallel", self.module, str(self.src_device_obj))
        return original(self, *inputs, **kwargs)

    @around("data_parallel", nn.parallel)
    def data_parallel(
        original: Function, module: nn.Module, inputs: Any, device_ids: Any = None, *args: Any, **kwargs: Any
    ) -> Any:
        if torch.cuda.is_available():
            check("data_parallel", module, resolved(device_ids[0] if device_ids else 0))
        return original(module, inputs, device_ids, *args, **kwargs)


def _check_distributed(session: Session) -> None:
    @around("__init__", nn.parallel.DistributedDataParallel)
    def initialize(
        original: Function, self: Any, module: nn.Module, device_ids: Any = None, *args: Any, **kwargs: Any
    ) -> None:
        ignored = private.ignored_by_ddp(module)
        parameters = [parameter for name, parameter in module.named_parameters() if name not in ignored]
        stray = next((parameter for parameter in parameters if device_of(parameter) == "cpu"), None)
        if stray is not None and torch.cuda.is_available() and torch.distributed.is_initialized():
            group = args[4] if len(args) > 4 else kwargs.get("process_group")
            if refusal := _distributed_refusal(parameters, device_ids, group):
                _refuse(session, "DistributedDataParallel", module, stray, (1,), *refusal)
        original(self, module, device_ids, *args, **kwargs)
        session.visit(str(self.device))


def _distributed_refusal(
    parameters: Sequence[torch.Tensor], device_ids: Any, group: Any
) -> tuple[str, Exception] | None:
    """For a module with a parameter on the CPU: the GPU that it belongs on, and DDP's error."""
    gpus = {device for device in map(device_of, parameters) if is_gpu(device)}
    if len(gpus) == 1:
        return resolved(device_ids[0]) if device_ids else gpus.pop(), ValueError(
            "DistributedDataParallel's input module must be on the same type of devices, "
            "but input module parameters locate in {'cuda', 'cpu'}."
        )
    if gpus:
        return None
    if device_ids:
        return resolved(device_ids[0]), ValueError(
            "DistributedDataParallel device_ids and output_device arguments only work with "
            f"single-device/multiple-device GPU modules or CPU modules, but got device_ids {device_ids} "
            "and module parameters {device(type='cpu')}."
        )
    return (resolved(GPU), RuntimeError(CPU_REFUSED)) if refuses_cpu(group) else None


def _refuse(
    session: Session,
    op: str,
    module: nn.Module,
    stray: torch.Tensor,
    slot: Slot,
    gpu: str,
    error: Exception,
) -> None:
    conflict = Conflict("primary", op, [Argument(stray, slot, device_of(stray))], str(error), required=gpu)
    session.refuse(conflict, error)
    # Not `module.to`, which would be recorded as a move that the program made.
    with torch.no_grad():
        for tensor in _tensors(module):
            if device_of(tensor) != gpu:
                tensor.data = session.devices.move(tensor.data, gpu)
                if tensor.is_leaf and tensor.grad is not None:
                    tensor.grad.data = session.devices.move(tensor.grad.data, gpu)


def _tensors(module: nn.Module) -> Iterable[torch.Tensor]:
    return itertools.chain(module.parameters(), module.buffers())
