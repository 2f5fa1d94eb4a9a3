"""NCCL, played by gloo. A group goes on calling itself `nccl`, which is what makes it refuse CPU tensors."""

import inspect
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from devfix.common.device_names import is_gpu
from devfix.runtime.core.patches import Function, around, replace
from devfix.runtime.core.private import distributed, untraced
from devfix.runtime.core.tags import device_of, origin_of, set_origin
from devfix.runtime.virtual.api import nccl_shapes


def install() -> None:
    c10d: Any = dist.distributed_c10d
    replace(dist, is_nccl_available=lambda: True)
    replace(c10d, default_pg_nccl_timeout=c10d.default_pg_nccl_timeout or timedelta(minutes=10))

    @distributed.around_new_group
    def new_group(original: Function, *args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(original).bind(*args, **kwargs)
        call.arguments["device_id"] = None
        backend = call.arguments["backend"]
        config = str(c10d.BackendConfig(backend))
        if "nccl" not in config:
            return original(*call.args, **call.kwargs)
        call.arguments.update(backend=dist.Backend.GLOO, backend_options=None)
        group, store = original(*call.args, **call.kwargs)
        distributed.rename_backend(group, backend, config, store)
        return group, store

    @around("barrier", dist.ProcessGroup)
    def barrier(original: Function, group: dist.ProcessGroup, *args: Any, **kwargs: Any) -> Any:
        for options in (*args, *kwargs.values()):
            if isinstance(options, c10d.BarrierOptions):
                options.device, options.device_ids = torch.device("cpu"), []
        return original(group, *args, **kwargs)

    for name in distributed.REDUCTIONS:
        if hasattr(dist.ProcessGroup, name):
            around(name, dist.ProcessGroup)(_reduce)
    nccl_shapes.install()

    @around("batch_isend_irecv", dist)
    def batch_isend_irecv(original: Function, p2p_op_list: list[dist.P2POp]) -> Any:
        """One by one: torch 2.6 asks the backend to coalesce GPU tensors, which gloo cannot."""
        distributed.check_point_to_point(p2p_op_list)
        remote = [each for each in p2p_op_list if each.peer != dist.get_rank()]
        _send_to_self([each for each in p2p_op_list if each not in remote])
        works = [each.op(each.tensor, each.peer, each.group, each.tag) for each in remote]
        return works or [distributed.finished_work([])]

    @around("buffer", distributed.gradient_bucket_class())
    def buffer(original: Function, bucket: Any) -> Any:
        """DDP makes its buckets in C++, and hands them to communication hooks."""
        gradients = original(bucket)
        if origin := origin_of(bucket.parameters()[0]):
            set_origin(gradients, origin)
        return gradients


def _send_to_self(operations: list["dist.P2POp"]) -> None:
    """Gloo has no connection from a rank to itself."""
    sent = [each.tensor for each in operations if each.op is dist.isend]
    received = [each.tensor for each in operations if each.op is dist.irecv]
    with untraced():
        for source, destination in zip(sent, received, strict=True):
            destination.data.copy_(source.detach().reshape(destination.shape))


def _reduce(original: Function, group: "dist.ProcessGroup", output: Any, *args: Any, **kwargs: Any) -> Any:
    """Averages by summing: gloo cannot average integers, and its older releases cannot average at all."""
    options: Any = args[-1] if args else None
    operation = getattr(options, "reduceOp", None)
    first = output[0] if isinstance(output, list) else output
    if operation == dist.ReduceOp.SUM and first.dtype == torch.bool and is_gpu(device_of(first)):
        # NCCL's sum of truth values is their "or". Gloo would leave a 2 in the byte.
        options.reduceOp = dist.ReduceOp.MAX
    if operation != dist.ReduceOp.AVG:
        return original(group, output, *args, **kwargs)
    options.reduceOp = dist.ReduceOp.SUM
    work = original(group, output, *args, **kwargs)
    work.wait()
    if getattr(options, "rootRank", group.rank()) == group.rank():
        with untraced():
            total = first.data
            total.div_(group.size(), rounding_mode=None if total.is_floating_point() else "trunc")
    return work
