"""A call that needs a GPU which this machine lacks."""

import ast
import os
import re

import torch

from devfix.common.device_names import FIRST_GPU, GPU, gpu_named
from devfix.runtime.core.conflict import Conflict, about
from devfix.runtime.record.failures.failure import Failure
from devfix.runtime.record.source import statements_around
from devfix.trace.records import CHECK

_NEEDS_A_GPU = re.compile(
    r"not compiled with CUDA|No CUDA GPUs|no CUDA-capable device|NVIDIA driver|ATen_cuda|CUDA support"
    r"|Cannot access accelerator|deserialize object on a CUDA device|dummy base class"
    r"|have NCCL built in|NCCL is only supported with GPUs"
)
"""How torch says so differs between its CPU and CUDA builds, and from call to call."""
_NEEDS_ANOTHER = re.compile(
    r"invalid device ordinal|Invalid device (id|argument)|but torch.cuda.device_count"
)
_GPU_PACKAGES = tuple(
    os.path.dirname(each.__file__ or "") + os.sep for each in (torch.cuda, torch.accelerator)
)


def says_no_gpu(error: BaseException) -> bool:
    return bool(_NEEDS_A_GPU.search(str(error).partition("\n")[0]))


def conflict_behind(failure: Failure) -> Conflict | None:
    count = torch.cuda.device_count()
    op = "load" if "deserialize" in failure.message else ""
    if count and failure.message.startswith("Expected a cuda device"):
        return about("not-a-gpu", "", "cpu", "cpu")
    if count:
        is_beyond = _NEEDS_ANOTHER.search(failure.message)
        return about("no-such-gpu", op, gpu_named(count), FIRST_GPU) if is_beyond else None
    is_in_gpu_code = failure.frames[0].f_code.co_filename.startswith(_GPU_PACKAGES)
    if says_no_gpu(failure.error) or is_in_gpu_code:
        return about("no-gpu", op, GPU, "cpu")
    return about("no-gpu", CHECK, GPU, "cpu") if _is_gate(failure) else None


def _is_gate(failure: Failure) -> bool:
    """The program refuses to go on without a GPU."""
    around = statements_around(failure.frames[0]) if failure.is_raised_by_project else []
    if not around or not isinstance(around[-1], ast.Assert | ast.Raise):
        return False
    tests = [each.test for each in around[-2:] if isinstance(each, ast.Assert | ast.If)]
    return bool(tests) and bool(re.search(r"cuda\.(is_available|device_count)\(", ast.unparse(tests[-1])))
