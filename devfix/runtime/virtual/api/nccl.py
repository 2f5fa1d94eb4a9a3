"""NCCL, played by gloo. A group goes on calling itself `nccl`, which is what makes it refuse CPU tensors."""

import inspect
from datetime import timedelta
from typing import Any

import torch
import torch.distributed as dist

from devfix.runtime.private import untraced
from devfix.runtime.tags import origin_of, set_origin
from devfix.runtime.unseen.patching import Function, around, replace


def install() -> None:
    c10d = dist.distributed_c10d
    replace(dist, is_nccl_available=lambda: True)
    replace(c10d, default_pg_nccl_timeout=c10d.default_pg_nccl_timeout or timedelta(minutes=10))

    @around("_new_process_group_helper", c10d)
    def new_group(original: Function, *args: Any, **kwargs: Any) -> Any:
        call = inspect.signature(original).bind(*args, **kwargs)
        call.arguments["device_id"] = None
        backend = call.arguments["backend"]
        config = str(c10d.BackendConfig(backend))
        if "nccl" not in config:
            return original(*call.args, **call.kwargs)
        call.arguments.update(backend=dist.Backend.GLOO, backend_options=None)
        group, store = original(*call.args, **call.kwargs)
        if group in c10d._world.pg_map:
            c10d._world.pg_map[group] = backend, store
            c10d._world.pg_backend_config[group] = config
        return group, store

    @around("barrier", dist.ProcessGroup)
    def barrier(original: Function, group: dist.ProcessGroup, *args: Any, **kwargs: Any) -> Any:
        for options in (*args, *kwargs.values()):
            if isinstance(options, c10d.BarrierOptions):
                options.device, options.device_ids = torch.device("cpu"), []
        return original(group, *args, **kwargs)

    @around("allreduce", dist.ProcessGroup)
    def allreduce(
        original: Function, group: dist.ProcessGroup, tensors: Any, *args: Any, **kwargs: Any
    ) -> Any:
        # Older releases of gloo cannot average.
        if args and isinstance(args[0], c10d.AllreduceOptions) and args[0].reduceOp == dist.ReduceOp.AVG:
            with untraced():
                if tensors[0].is_floating_point():
                    tensors[0].data.div_(group.size())
                    args[0].reduceOp = dist.ReduceOp.SUM
        return original(group, tensors, *args, **kwargs)

    @around("buffer", dist.GradBucket)
    def buffer(original: Function, bucket: dist.GradBucket) -> Any:
        """DDP makes its buckets in C++, and hands them to communication hooks."""
        gradients = original(bucket)
        if origin := origin_of(bucket.parameters()[0]):
            set_origin(gradients, origin)
        return gradients
