"""A machine with no GPU. PyTorch itself refuses each use of one, and healing then stays on the CPU."""

import sys
from typing import Any

import torch

from devfix.common.device_names import GPU
from devfix.runtime.core.conflict import about
from devfix.runtime.core.patches import Function, around, replace
from devfix.runtime.core.private import bindings
from devfix.runtime.intercept.refusals import RealGpus
from devfix.runtime.record.failures.missing_gpus import says_no_gpu
from devfix.trace.records import GpuQuestion

_CAN_BE_SKIPPED = ("synchronize", "set_device", "reset_peak_memory_stats", "ipc_collect")


class NoGpus(RealGpus):
    def install(self) -> None:
        bindings.hide_driver()
        # torch's own function asks NVML, which goes by `os.environ`.
        for owner in (torch.cuda, torch.cuda.random):
            replace(owner, device_count=lambda: 0)
        for name in ("is_available", "device_count"):
            around(name, torch.cuda)(self._asked)
        for name in _CAN_BE_SKIPPED:
            around(name, torch.cuda)(self._skipped)

    def _asked(self, original: Function, *args: Any, **kwargs: Any) -> Any:
        if span := self._recorder.span_of(sys._getframe(2)):
            self._recorder.emit(GpuQuestion(span))
        return original(*args, **kwargs)

    def _skipped(self, original: Function, *args: Any, **kwargs: Any) -> None:
        try:
            original(*args, **kwargs)
        except Exception as error:
            self._note(original.__name__, error)

    def _get_past(self, op: str, error: Exception) -> None:
        if not says_no_gpu(error):
            raise error
        self._note(op, error)

    def _note(self, op: str, error: Exception) -> None:
        self._recorder.get_past(about("no-gpu", op, GPU, "cpu"), error, only_if_direct=True)
