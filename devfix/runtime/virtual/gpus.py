"""Virtual GPUs: runs each call on the CPU, labels its result, and raises what CUDA would."""

from collections.abc import Callable
from typing import Any

import torch

from devfix.common.device_names import GPU, index_in, is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.arguments import (
    Args,
    Handler,
    Kwargs,
    arguments_of,
    inherit,
    replace,
    tensors_in,
)
from devfix.runtime.core.conflict import Argument, Slot
from devfix.runtime.core.hardware import Hardware
from devfix.runtime.core.mode import Interceptor
from devfix.runtime.core.specs import DeviceSpec, toward_cpu
from devfix.runtime.core.tags import device_of, origin_of, untracked
from devfix.runtime.cuda_rules import functions, wording
from devfix.runtime.cuda_rules.drawing import is_random
from devfix.runtime.cuda_rules.kernels import Refusal
from devfix.runtime.intercept import node_devices
from devfix.runtime.intercept.grouping import strays
from devfix.runtime.record import Recorder
from devfix.runtime.virtual import memory, precision, randomness
from devfix.runtime.virtual.api.unsupported import notify
from devfix.runtime.virtual.kernel_check import KernelCheck, is_refusal, refusal
from devfix.runtime.virtual.machine import VirtualMachine
from devfix.runtime.virtual.torchscript import tracing

_ALIASING = ("as_tensor", "asarray")


class VirtualGpus(Hardware):
    is_virtual = True

    def __init__(self, machine: VirtualMachine, recorder: Recorder, mode: Interceptor) -> None:
        self._machine = machine
        self._recorder = recorder
        self._mode = mode
        self._default_type_device: DeviceSpec = None

    def name(self, spec: DeviceSpec) -> str:
        return self._machine.resolve(spec)[0]

    def default_type_device(self) -> DeviceSpec:
        return self._default_type_device

    def set_default_type(self, func: Callable[[Any], None], tensor_type: Any) -> None:
        is_cuda = getattr(tensor_type, "is_cuda", False) is True
        if is_cuda:
            self._machine.require()
        func(getattr(torch, tensor_type.__name__).native if is_cuda else tensor_type)
        self._default_type_device = GPU if is_cuda else None

    def move(self, tensor: torch.Tensor, device: str) -> torch.Tensor:
        with private.untraced():
            return memory.arrive(private.convert(tensor, copy=True), device, tensor)

    def gpu_kernel(self, op: str) -> Handler | None:
        if op in functions.HOST_ONLY:
            return _refusing_gpus(op)
        if op == "type":
            return _naming_cuda_types
        kernel = precision.kernel(op, self._mode)
        return randomness.drawing_on_gpu(self._machine, kernel) if is_random(op) else kernel

    def substitute_kernel(self, op: str, error: Exception) -> Handler | None:
        if "with arguments from the 'CPU' backend" in str(error):
            notify(self._recorder, f"The CUDA-only operator {op}")
        return precision.substitute(op, error)

    def run_mixed(self, op: str, func: Any, args: Args, kwargs: Kwargs, arguments: list[Argument]) -> Any:
        _check_host(op, arguments)
        if op == "new" and len(args) == 2 and isinstance(args[1], torch.Tensor):
            memory.check_legacy_source(args[1], is_gpu(arguments[0].device))
        devices = {argument.device for argument in arguments}
        if not all(device == "cpu" or is_gpu(device) for device in devices):
            return self._run_beside_other_hardware(func, args, kwargs, arguments)
        home = next((each.device for each in arguments if each.device != "cpu"), "cpu")
        kwargs = randomness.with_cpu_generator(kwargs, home)
        kernel = (home != "cpu" and self.gpu_kernel(op)) or _call
        try:
            with private.untraced():
                rule = functions.RULES.get(op)
                device = home if len(devices) == 1 else rule and rule(op, arguments)
            if device:
                result = (_call if device == "cpu" else kernel)(func, args, kwargs)
                if op in functions.RETURNING_LENGTHS:
                    inherit(result[1], untracked("cpu"))
                inherit(result, untracked(device))
                return result
            return self._run_checked(op, kernel, func, args, kwargs, arguments, home)
        except Refusal as refused:
            message = str(refused)
        raise refusal(RuntimeError(message))

    def _run_checked(
        self,
        op: str,
        kernel: Handler,
        func: Any,
        args: Args,
        kwargs: Kwargs,
        arguments: list[Argument],
        home: str,
    ) -> Any:
        # In backward a tensor with no tag is a gradient that the engine made, and is where it should be.
        if not private.in_backward():
            inherit([argument.value for argument in arguments], untracked("cpu"))
        for argument in arguments:
            if argument.device != home:
                node_devices.note(argument.value)
        if op in ("copy_", "__setitem__") and torch.is_grad_enabled():
            args, kwargs = replace(args, kwargs, memory.with_own_gradient(arguments[-1]))

        def checked(*args: Any, **kwargs: Any) -> Any:
            with KernelCheck():
                return func(*args, **kwargs)

        result = kernel(checked, args, kwargs)
        inherit(result, untracked(home))
        return result

    def _run_beside_other_hardware(
        self, func: Any, args: Args, kwargs: Kwargs, arguments: list[Argument]
    ) -> Any:
        """With `meta` or a real accelerator among the devices, PyTorch does its own checking."""
        result = func(*args, **kwargs)
        _refuse_gpu_scalars_beside_meta(func, args, kwargs, arguments)
        home = next((each.device for each in arguments if is_gpu(each.device)), "cpu")
        for _, tensor in tensors_in(result):
            if device_of(tensor) == "cpu":
                inherit(tensor, untracked(home))
        return result

    def create(self, op: str, func: Any, args: Args, kwargs: Kwargs, spec: DeviceSpec) -> Any:
        device = self.name(spec)
        on_gpu = is_gpu(device)
        pins = kwargs.get("pin_memory")
        if pins:
            self._machine.require()
            if on_gpu:
                raise RuntimeError("Only dense CPU tensors can be pinned")
            kwargs = {**kwargs, "pin_memory": False}
        kwargs = randomness.with_cpu_generator(kwargs, device)
        if op in _ALIASING or op.startswith("sparse_"):
            args, kwargs = self._brought_to(device, op, args, kwargs)
        if not on_gpu:
            result = func(*args, **kwargs)
        elif is_random(op):
            result = randomness.draw(self._machine, device, None, func, args, {**kwargs, "device": "cpu"})
        else:
            result = func(*args, **{**kwargs, "device": "cpu"})
        if on_gpu:
            if op in _ALIASING and args and not isinstance(args[0], torch.Tensor | list | int | float):
                result = result.detach().clone().requires_grad_(result.requires_grad)
            inherit(result, untracked(device))
        if pins:
            memory.mark_pinned(result)
        return result

    def _brought_to(self, device: str, op: str, args: Args, kwargs: Kwargs) -> tuple[Args, Kwargs]:
        """These factories may share their arguments' memory, which tensors on two devices must not."""
        moved: dict[Slot, Any] = {
            each.slot: self.move(each.value, device)
            for each in arguments_of(op, args, kwargs)
            if each.device != device and "meta" not in (each.device, device) and len(each.slot) == 1
        }
        return replace(args, kwargs, moved)

    def construct(self, op: str, func: Any, args: Args, kwargs: Kwargs) -> Any:
        if op == "from_numpy":
            return func(*args, **kwargs)
        is_cuda = op.startswith("cuda.") or (op == "Tensor" and self._default_type_device is not None)
        source = args[-1] if args else None
        if isinstance(source, torch.Tensor) and op != "Tensor":
            memory.check_legacy_source(source, is_cuda)
        spec = kwargs.get("device")
        if spec is not None and is_gpu(self.name(spec)) != is_cuda:
            expected, found = (GPU, "cpu") if is_cuda else ("cpu", GPU)
            raise RuntimeError(
                f"legacy constructor expects device type: {expected} but device type: {found} was passed"
            )
        if not is_cuda:
            return func(*args, **kwargs)
        device = self.name(GPU if spec is None else spec)
        if op != "Tensor":
            func = getattr(torch, op.removeprefix("cuda.")).native
        result = func(*args, **{key: value for key, value in kwargs.items() if key != "device"})
        if isinstance(source, torch.Tensor):
            return result
        # It may share the memory of a NumPy array.
        result.data = memory.arrive(result.clone(), device)
        tracing.record_placing(result)
        return result

    def transfer(self, op: str, func: Any, args: Args, kwargs: Kwargs, destination: Any) -> Any:
        source = args[0]
        is_like = isinstance(destination, torch.Tensor)
        device = device_of(destination) if is_like else self._machine.resolve(destination)[0]
        on_gpu = is_gpu(device)
        is_only_move = op == "to" and len(args) == 2 and not (kwargs or is_like)
        if on_gpu and is_only_move and type(source) is torch.Tensor and device_of(source) == "cpu":
            # What each batch goes through.
            return memory.arrive(private.convert(source, copy=True), device, source)
        if op == "cuda" and not on_gpu:
            raise RuntimeError("Invalid device, must be cuda device")
        if on_gpu:
            func, args, kwargs = toward_cpu(op, func, args, kwargs, is_like)
        result = func(*args, **kwargs)
        if device_of(source) == device:
            if result is not source and on_gpu:
                inherit(result, origin_of(source) or untracked(device))
            return result
        if not on_gpu and device != "cpu":
            return result
        if origin_of(result) is not None or result is source:
            result = private.convert(result, copy=True)
        return memory.arrive(result, device, source)

    def assign_data(self, func: Any, tensor: torch.Tensor, data: torch.Tensor) -> None:
        # A change of device gives a leaf a new gradient accumulator. On the CPU only a change of dtype does.
        if tensor.layout == torch.strided:
            func(
                tensor, torch.empty(0, dtype=torch.float32 if data.dtype == torch.float64 else torch.float64)
            )
        func(tensor, data)

    def group(self, func: Callable[..., Any], lists: Any, with_indices: bool) -> Any:
        if not lists or not lists[0]:
            return func(lists, with_indices)
        if strays(lists):
            raise refusal(RuntimeError(wording.GROUPING))
        homes = [device_of(tensor) for tensor in lists[0]]
        groups = {}
        for home in dict.fromkeys(homes):
            positions = [position for position, device in enumerate(homes) if device == home]
            parts = [[tensors[position] for position in positions] if tensors else [] for tensors in lists]
            for (_, dtype), (tensors, indices) in func(parts, with_indices).items():
                groups[torch.device(home), dtype] = (tensors, [positions[index] for index in indices])
        return groups

    def as_engine_thread(self, device: str, func: Callable[..., Any], *args: Any) -> Any:
        if not is_gpu(device):
            return func(*args)
        previous, self._machine.current = self._machine.current, index_in(device)
        try:
            return func(*args)
        finally:
            self._machine.current = previous

    def is_refusal(self, error: Exception) -> bool:
        return is_refusal(error)


def _call(func: Any, args: Args, kwargs: Kwargs) -> Any:
    return func(*args, **kwargs)


def _check_host(op: str, arguments: list[Argument]) -> None:
    if misplaced := functions.misplaced_on_gpu(op, arguments):
        with private.untraced():
            raise refusal(functions.host_error(op, misplaced[0]))


def _refuse_gpu_scalars_beside_meta(func: Any, args: Args, kwargs: Kwargs, arguments: list[Argument]) -> None:
    """Meta kernels let only a CPU scalar pass, so a GPU's is shown to them as a vector."""
    with private.untraced():
        scalars = [each for each in arguments if is_gpu(each.device) and each.value.dim() == 0]
        if not scalars or any(each.is_written or each.device == "cpu" for each in arguments):
            return
        try:
            args, kwargs = replace(args, kwargs, {each.slot: each.value.reshape(1) for each in scalars})
            func(*args, **kwargs)
        except Exception as error:
            if "is not on the expected device" in str(error):
                raise RuntimeError(str(error).replace("cpu", scalars[0].device)) from None


def _refusing_gpus(op: str) -> Handler:
    def kernel(func: Any, args: Args, kwargs: Kwargs) -> Any:
        if op == "numpy" and kwargs.get("force"):
            return func(*args, **kwargs).copy()
        _check_host(op, arguments_of(op, args, kwargs))
        return func(*args, **kwargs)

    return kernel


def _naming_cuda_types(func: Any, args: Args, kwargs: Kwargs) -> Any:
    result = func(*args, **kwargs)
    return result.replace("torch.", "torch.cuda.") if isinstance(result, str) else result
