"""cuDNN, attention kernels, NVTX and the profiler: their switches work, and the CPU's kernels do the job."""

import itertools
import logging
from types import SimpleNamespace
from typing import Any

import torch

from devfix.common.device_names import GPU
from devfix.runtime.core.patches import Function, around, nothing, replace
from devfix.runtime.core.private import bindings


def install() -> None:
    # With no acceptable tensor, RNNs do not ask cuDNN to flatten their weights.
    replace(
        torch.backends.cudnn, is_available=lambda: True, version=lambda: 90100, is_acceptable=lambda _: False
    )
    _keep_math_attention()
    _install_nvtx()
    # A CPU build that claims to have CUDA is expected to have Triton too.
    logging.getLogger("torch.utils.flop_counter").addFilter(
        lambda log: "triton not found" not in str(log.msg)
    )

    @around("__init__", torch.autograd.profiler.profile)
    def profile_the_cpu(original: Function, *args: Any, **kwargs: Any) -> None:
        if kwargs.pop("use_cuda", False) or kwargs.get("use_device") == GPU:
            kwargs.update(use_device=None, use_cpu=True)
        original(*args, **kwargs)


def _keep_math_attention() -> None:
    """A program that allows only CUDA's attention kernels would be left with none."""
    math = SimpleNamespace(enabled=True)
    bindings.provide(
        allow_math_attention=lambda enabled: setattr(math, "enabled", enabled),
        is_math_attention_allowed=lambda: math.enabled,
    )


def _install_nvtx() -> None:
    ranges: list[str] = []

    def push(message: str) -> int:
        ranges.append(message)
        return len(ranges) - 1

    def pop() -> int:
        if not ranges:
            return -1
        ranges.pop()
        return len(ranges)

    ids = itertools.count(1)
    nvtx = SimpleNamespace(
        rangePushA=push, rangePop=pop, markA=nothing, rangeStartA=lambda message: next(ids), rangeEnd=nothing
    )
    bindings.provide(nvtx=nvtx)
    replace(torch.autograd.profiler.emit_nvtx, __enter__=lambda self: self, __exit__=nothing)
