"""Function modes, operators and the autograd engine."""

import functools
from collections.abc import Callable, Iterable, Iterator
from types import FrameType
from typing import Any, Literal

import torch
from torch._C import _functorch
from torch.utils import _device, checkpoint
from torch.utils._python_dispatch import TorchDispatchMode, _get_current_dispatch_mode_stack

from devfix.runtime.core.faults import drop_own_frame
from devfix.runtime.core.patches import Function, around, replace, replace_item

untraced: Any = torch._C.DisableTorchFunction
"""A context in which no function mode and no subclass sees a call."""
is_untraced: Callable[[], bool] = torch._C._is_torch_function_all_disabled
push_mode: Callable[[Any], None] = torch._C._push_on_torch_function_stack
pop_mode: Callable[[], Any] = torch._C._pop_torch_function_stack
count_modes: Callable[[], int] = torch._C._len_torch_function_stack
is_transformed: Callable[[torch.Tensor], bool] = _functorch.is_functorch_wrapped_tensor
"""Whether it is one of the wrappers that `torch.func` passes to a function."""

DefaultDeviceMode = _device.DeviceContext
Operator = torch._ops.OpOverload
NativeTensor: Any = torch._C.TensorBase
convert: Callable[..., torch.Tensor] = NativeTensor.to
"""`Tensor.to`, even where the program has replaced that."""
without_autocast: Any = torch._C._DisableAutocast
is_any_autocast_on: Callable[[], bool] = torch._C._is_any_autocast_enabled
parse_module_to: Any = torch._C._nn._parse_to

_WITHOUT_OVERRIDES = frozenset({torch.Tensor, torch.nn.Parameter, type(None), int, float})
_Key = torch._C.DispatchKey
_STRUCTURED = _Key.CompositeExplicitAutogradNonFunctional


class KernelMode(TorchDispatchMode):
    """A dispatch mode that sets none of torch's process-wide flags, and does not import the compiler."""

    is_ambient = False
    """It is on for the whole run, and does not mind seeing devfix's own calls."""

    def __init__(self) -> None:
        super().__init__()  # type: ignore[no-untyped-call]

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False

    def __enter__(self) -> None:
        torch._C._push_on_torch_dispatch_stack(self)

    def __exit__(self, *_: object) -> None:
        torch._C._pop_torch_dispatch_stack(None)


def modes() -> Iterator[Any]:
    """This thread's function modes, from the bottom."""
    return map(torch._C._get_function_stack_at, range(count_modes()))


def overrides_functions(types: Iterable[Any]) -> bool:
    """Whether one of the classes has a `__torch_function__` that PyTorch would call now."""
    disabled = torch._C._disabled_torch_function_impl
    for kind in types:
        if kind is not torch.Tensor and kind.__torch_function__ is not disabled:
            return torch._C._is_torch_function_enabled()
    return False


def overrides_kernels(types: Iterable[Any]) -> bool:
    """Whether one of the classes has a `__torch_dispatch__`."""
    return any(kind.__torch_dispatch__ is not torch.Tensor.__torch_dispatch__ for kind in types)


def overridable(native: Any) -> Callable[..., Any]:
    """Wraps a native function that does not ask the function modes, so that it does."""

    @functools.wraps(native)
    def asking(*args: Any, **kwargs: Any) -> Any:
        if torch._C._is_torch_function_mode_enabled():
            return torch.overrides.handle_torch_function(native, (), *args, **kwargs)
        return native(*args, **kwargs)

    return asking


def shorten_way_to(mode: Any) -> None:
    """Torch's Python functions, such as `relu`, take longer to reach a mode than a small kernel to run."""
    general, is_enabled = torch.overrides.handle_torch_function, torch._C._is_torch_function_mode_enabled
    mode_at = torch._C._get_function_stack_at

    def handle_torch_function(function: Any, operands: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            is_plain = type(operands) is tuple and _WITHOUT_OVERRIDES.issuperset(map(type, operands))
            if not (is_plain and is_enabled() and mode_at(count_modes() - 1) is mode):
                return general(function, operands, *args, **kwargs)
            pop_mode()
            try:
                return mode.__torch_function__(function, (), args, kwargs)
            finally:
                push_mode(mode)
        except BaseException as error:
            drop_own_frame(error)
            raise

    # Not for `Tensor`'s methods, whose `NotImplemented` torch goes on to offer to the operands.
    replace(torch.nn.functional, handle_torch_function=handle_torch_function)


def show_nested_factory_to_modes() -> None:
    nested: Any = torch._C._nested  # type: ignore[attr-defined]
    replace(nested, nested_tensor=overridable(nested.nested_tensor))


def default_device() -> torch.device | None:
    """What `torch.set_default_device` or `with torch.device(...)` has chosen for this thread."""
    if not count_modes():
        return None
    return next((mode.device for mode in modes() if isinstance(mode, DefaultDeviceMode)), None)


def factories() -> set[Any]:
    """The functions that obey the default device."""
    return set(_device._device_constructors()) - {torch.fill}  # Listed by mistake in 2.6.


def in_backward() -> bool:
    return torch._C._current_graph_task_id() != -1


def running_node() -> Any:
    """The `grad_fn` that backward is at, if any."""
    return torch._C._current_autograd_node()


def has_saved_tensor_hooks() -> bool:
    """Whether some are set, or none may be. Before torch 2.8 only the second can be told."""
    native: Any = torch._C._autograd
    innermost = getattr(native, "_top_saved_tensors_default_hooks", lambda _: None)
    return not native._saved_tensors_hooks_is_enabled() or innermost(False) is not None


def in_transform() -> bool:
    """Whether `vmap`, `grad` or another function of `torch.func` is running."""
    return torch._C._are_functorch_transforms_active()


def wrap_backward_engine(wrap: Callable[[Any], Any]) -> None:
    """Wraps the one function through which `backward` and `grad` reach the engine."""
    autograd: Any = torch.autograd
    replace(autograd, _engine_run_backward=wrap(autograd._engine_run_backward))


def wrap_grouping(wrap: Callable[[Any], Any]) -> None:
    """Wraps the function that sorts an optimizer's tensors by device for the foreach and fused kernels."""
    replace(torch._C, _group_tensors_by_device_and_dtype=wrap(torch._C._group_tensors_by_device_and_dtype))


def around_restore_location(wrapper: Function) -> Function:
    """Wraps what turns a `map_location` into the function that places each loaded storage."""
    return around("_get_restore_location", torch.serialization)(wrapper)


def around_quantized_rebuild(wrapper: Function) -> None:
    """Wraps what makes a quantized tensor of a storage, for `deepcopy` and `torch.load`."""
    around("_rebuild_qtensor", torch._utils)(wrapper)


def is_unpickling_storage(frame: FrameType) -> bool:
    return frame.f_code is torch.storage._load_from_bytes.__code__


def is_replica_thread(frame: FrameType) -> bool:
    return frame.f_code.co_qualname == "parallel_apply.<locals>._worker"


def compare_checkpoints_untraced() -> None:
    """Checkpointing compares devices that it read inside an operator with ones that it read outside."""
    checks = checkpoint._allowed_determinism_checks_to_fns
    describe = checks["default"]

    def describe_untraced(tensor: torch.Tensor) -> Any:
        with untraced():
            return describe(tensor)

    replace_item(checks, "default", describe_untraced, "torch.utils.checkpoint's determinism checks")


def operator_names(operator: Operator) -> tuple[str, str, str]:
    """Its namespace, name and overload."""
    namespace, _, name = operator._schema.name.partition("::")
    return namespace, name, operator._schema.overload_name


def operator_parameters(operator: Operator) -> list[tuple[str, bool]]:
    """The name of each parameter, and whether the operator writes to it."""
    return [
        (parameter.name, bool(parameter.alias_info and parameter.alias_info.is_write))
        for parameter in operator._schema.arguments
    ]


def operator_results(operator: Operator) -> list[Literal["new", "view", "written", "other"]]:
    """For each result, where its memory comes from, if it holds tensors."""
    return [
        ("written" if each.alias_info.is_write else "view")
        if each.alias_info
        else ("new" if "Tensor" in str(each.type) else "other")
        for each in operator._schema.returns
    ]


def has_outputs(operator: Operator) -> bool:
    """Whether it is the variant that takes `out=`."""
    return any(parameter.is_out for parameter in operator._schema.arguments)


def implicit_body(operator: Operator) -> Callable[..., Any] | None:
    """For an operator that autograd would have split into others, had inference mode not skipped autograd."""
    key = _Key.CompositeImplicitAutograd
    is_implicit = _has_kernel(operator, key) and not _has_kernel(operator, _Key.CPU)
    return functools.partial(operator._op_dk, key) if is_implicit else None


def is_structured(operator: Operator) -> bool:
    return _has_kernel(operator, _STRUCTURED) and _has_kernel(operator, _Key.CPU)


def composite_body(operator: Operator) -> Callable[..., Any] | None:
    """For an operator that only calls others, a way in that shows a dispatch mode its parts."""
    if _has_kernel(operator, _Key.CPU):
        return None
    shared = (_Key.CompositeExplicitAutograd, _STRUCTURED, _Key.CompositeImplicitAutograd)
    return next(
        (functools.partial(operator._op_dk, key) for key in shared if _has_kernel(operator, key)), None
    )


def _has_kernel(operator: Operator, key: Any) -> bool:
    name = operator.name()
    return torch._C._dispatch_has_kernel(name) and torch._C._dispatch_has_kernel_for_dispatch_key(name, key)


def is_being_captured() -> bool:
    """Whether a call made now would become part of a graph or a transform, or be seen by a dispatch mode."""
    return (
        in_transform()
        or not all(getattr(mode, "is_ambient", False) for mode in _get_current_dispatch_mode_stack())
        or torch._C._is_tracing()
        or (
            torch.cuda.is_initialized()
            and not torch.cuda._is_in_bad_fork()
            and torch.cuda.is_current_stream_capturing()
        )
    )


def is_module_call(frame: FrameType) -> bool:
    return frame.f_code.co_qualname == "Module._wrapped_call_impl"


def is_module_move(frame: FrameType) -> bool:
    return frame.f_code.co_qualname == "Module._apply"
