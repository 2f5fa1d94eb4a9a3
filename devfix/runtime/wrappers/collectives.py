"""Process groups: where one was joined, and CPU tensors given to a group that only has NCCL."""

import inspect
from typing import Any

import torch
import torch.distributed as dist

from devfix.common.device_names import GPU
from devfix.runtime.core.conflict import Argument, Conflict, Slot
from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.private import untraced
from devfix.runtime.core.specs import resolved
from devfix.runtime.core.tags import device_of
from devfix.runtime.session import Session

CPU_REFUSED = "No backend type associated with device type cpu"

_COLLECTIVES = (
    "all_gather",
    "all_gather_into_tensor",
    "all_gather_single",
    "all_reduce",
    "all_to_all",
    "all_to_all_single",
    "broadcast",
    "gather",
    "irecv",
    "isend",
    "recv",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_single",
    "reduce_scatter_tensor",
    "scatter",
    "send",
)
_COMPARED_BY_IDENTITY = ("irecv", "isend")
"""`P2POp` accepts only the functions that its own module holds."""


def install(session: Session) -> None:
    @around("init_process_group", dist.distributed_c10d, dist)
    def init_process_group(original: Function, *args: Any, **kwargs: Any) -> None:
        frames = session.recorder.frames()
        original(*args, **kwargs)
        session.recorder.process_group = frames
        session.recorder.rank = dist.get_rank()

    for name in _COLLECTIVES:
        if hasattr(dist, name):
            _check(session, name)


def refuses_cpu(group: Any) -> bool:
    if not dist.is_initialized() or not isinstance(group, dist.ProcessGroup | None):
        return False
    return dist.get_backend_config(group) == "cuda:nccl"


def _check(session: Session, name: str) -> None:
    group_position = list(inspect.signature(getattr(dist, name)).parameters).index("group")
    owners = (dist, dist.distributed_c10d) if name in _COMPARED_BY_IDENTITY else (dist,)

    @around(name, *owners)
    def collective(original: Function, *args: Any, **kwargs: Any) -> Any:
        arguments = _tensor_arguments(args, kwargs)
        group = args[group_position] if len(args) > group_position else kwargs.get("group")
        if all(argument.device != "cpu" for argument in arguments) or not refuses_cpu(group):
            if arguments:
                session.visit(arguments[0].device)
            return original(*args, **kwargs)
        gpus = (argument.device for argument in arguments if argument.device != "cpu")
        required = next(gpus, resolved(GPU))
        conflict = Conflict("collective", name, arguments, CPU_REFUSED, required)
        return _run_on(session, session.refuse(conflict, RuntimeError(CPU_REFUSED)), original, args, kwargs)


def _tensor_arguments(args: tuple[Any, ...], kwargs: dict[str, Any]) -> list[Argument]:
    values: list[tuple[Slot, Any]] = []
    given: list[tuple[int | str, Any]] = [*enumerate(args), *kwargs.items()]
    for key, value in given:
        if isinstance(value, list):
            values.extend(((key, index), item) for index, item in enumerate(value))
        else:
            values.append(((key,), value))
    # A collective's results arrive in its arguments, so none can be replaced by a copy at the call.
    return [
        Argument(value, slot, device_of(value), is_written=True)
        for slot, value in values
        if isinstance(value, torch.Tensor)
    ]


def _run_on(session: Session, gpu: str, call: Function, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Runs a collective on GPU copies of its CPU tensors, and writes the results back."""
    copies: list[tuple[torch.Tensor, torch.Tensor]] = []

    def on_gpu(value: Any) -> Any:
        if isinstance(value, list):
            return [on_gpu(item) for item in value]
        if not isinstance(value, torch.Tensor) or device_of(value) != "cpu":
            return value
        copies.append((value, session.devices.move(value.detach(), gpu)))
        return copies[-1][1]

    result = call(*map(on_gpu, args), **{key: on_gpu(value) for key, value in kwargs.items()})
    if isinstance(result, dist.Work):
        result.wait()
    with untraced():
        for tensor, copy in copies:
            tensor.data.copy_(copy)
    return result
