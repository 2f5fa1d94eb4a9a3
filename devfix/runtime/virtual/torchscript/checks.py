"""Dispatch modes that label, and may refuse, each kernel that native code runs."""

from typing import Any

from devfix.common.device_names import GPU, is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs, arguments_of, inherit
from devfix.runtime.core.private.natives import NativeDevice
from devfix.runtime.core.tags import untracked
from devfix.runtime.cuda_rules import quantized
from devfix.runtime.cuda_rules.kernels import Refusal
from devfix.runtime.virtual.kernel_check import KernelCheck
from devfix.runtime.virtual.quantized import refuse_gpus


class Checking(KernelCheck):
    """The function mode stays on for any Python that the graph calls, but is not shown the kernels."""

    def __init__(self) -> None:
        super().__init__()
        self._error: Exception | None = None

    def __torch_dispatch__(self, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
        namespace, name, _ = private.operator_names(func)
        try:
            with private.untraced():
                if (namespace, name) in quantized.WITHOUT_CUDA_KERNEL:
                    refuse_gpus(namespace, name, args, kwargs or {})
                return super().__torch_dispatch__(func, types, args, kwargs)
        except Exception as error:
            self._error = error
            raise

    def __exit__(self, *raised: Any) -> None:
        """The interpreter drops the text of an error that comes through Python."""
        super().__exit__()
        error, cause, self._error = raised[1], self._error, None
        if cause and error and error is not cause and str(error).rstrip().endswith("RuntimeError:"):
            error.args = (f"{str(error).rstrip()} {cause}\n",)


class Labelling(Checking):
    """Refuses nothing, for code in which some transfers cannot be seen."""

    def __torch_dispatch__(self, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
        kwargs = kwargs or {}
        with private.untraced():
            if getattr(kwargs.get("device"), "type", None) == GPU:
                kwargs = {**kwargs, "device": NativeDevice("cpu")}
            try:
                return KernelCheck.__torch_dispatch__(self, func, types, args, kwargs)
            except Refusal:
                result = func(*args, **kwargs)
                devices = (each.device for each in arguments_of("", args, kwargs))
                inherit(result, untracked(next(filter(is_gpu, devices), "cpu")))
                return result
