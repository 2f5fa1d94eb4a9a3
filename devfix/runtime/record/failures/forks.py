"""CUDA in a forked process."""

import torch
from torch.utils.data import get_worker_info

from devfix.common.device_names import FIRST_GPU, is_gpu
from devfix.runtime.core.conflict import Conflict, about
from devfix.runtime.core.private import bindings
from devfix.runtime.core.tags import device_of
from devfix.runtime.record import loaders
from devfix.runtime.record.failures.failure import Failure

NEW_USE = (
    "Cannot re-initialize CUDA in forked subprocess. To use CUDA with multiprocessing, you must use the "
    "'spawn' start method"
)
OLD_USE = "CUDA error: initialization error"


def conflict_behind(failure: Failure) -> Conflict | None:
    if failure.message == NEW_USE:
        return conflict()
    if failure.message == OLD_USE and bindings.is_in_bad_fork():
        return conflict(
            next((each for each in failure.values(torch.Tensor) if is_gpu(device_of(each))), None)
        )
    return None


def conflict(inherited: torch.Tensor | None = None) -> Conflict:
    if inherited is None:
        found = about("fork", "", FIRST_GPU, "cpu")
    else:
        found = about("inherited", "", device_of(inherited), "cpu", inherited)
    if get_worker_info():
        found.facts, found.span = ("loader",), loaders.made_at()
    return found
