"""Functions that check devices themselves before any kernel runs, or take another path on a GPU."""

from collections.abc import Callable, Sequence

from devfix.common.device_names import is_gpu, type_of
from devfix.runtime.core.conflict import Argument
from devfix.runtime.cuda_rules import wording
from devfix.runtime.cuda_rules.kernels import Refusal

Rule = Callable[[str, Sequence[Argument]], str]
"""Given the function's name and its tensors, gives the device of the result, or raises `Refusal`."""

_RECURRENT = ("lstm", "gru", "rnn_tanh", "rnn_relu")
_INDEXED_WRITES = ("__setitem__", "index_put", "index_put_")

HOST_ONLY: dict[str, tuple[int | str, ...]] = {
    "numpy": (0,),
    "__array__": (0,),
    "apply_": (0,),
    "map_": (0, 1),
    "pin_memory": (0,),
    "histogram": (0, 1, "input", "bins", "weight"),
    "histogramdd": (0, 1, "input", "bins", "weight"),
    "tensor_split": (1, "tensor_indices_or_sections"),
    "_pack_padded_sequence": (1, "lengths"),
    "_pad_packed_sequence": (1, "batch_sizes"),
}
"""The arguments, by position or keyword, that must be on the CPU."""
RETURNING_LENGTHS = ("_pack_padded_sequence", "_pad_packed_sequence")
"""Their second result is on the CPU."""


def misplaced_on_gpu(op: str, arguments: Sequence[Argument]) -> list[Argument]:
    """The arguments that the function takes only from the CPU, and that are not there."""
    slots = HOST_ONLY.get(op, ())
    return [each for each in arguments if each.slot[0] in slots and is_gpu(each.device)]


def host_error(op: str, argument: Argument) -> Exception:
    device, tensor = argument.device, argument.value
    match op:
        case "numpy" | "__array__":
            return TypeError(wording.no_numpy(device))
        case "apply_" | "map_":
            return TypeError(f"{op} is only implemented on CPU tensors")
        case "pin_memory":
            name = wording.legacy_type(device, tensor.dtype)
            return RuntimeError(f"cannot pin '{name}' only dense CPU tensors can be pinned")
        case "tensor_split":
            return RuntimeError(
                f"tensor_split expected tensor_indices_or_sections to be on cpu, but it's on {device}"
            )
        case "_pack_padded_sequence" | "_pad_packed_sequence":
            return RuntimeError(
                "'lengths' argument should be a 1D CPU int64 tensor, "
                f"but got {tensor.dim()}D {device} Long tensor"
            )
    return NotImplementedError(wording.no_cuda_kernel(op))


def at_fault(op: str, arguments: Sequence[Argument]) -> list[Argument]:
    """Of a refused call's tensors, those whose device matters."""
    kept = [each for each in arguments if not _is_accepted_anywhere(op, each, arguments)]
    # Scalars on the CPU are seldom the cause if the others disagree among themselves.
    bulk = [each for each in kept if not _is_lone_cpu_scalar(each)]
    return bulk if len({each.device for each in bulk}) > 1 else kept


def _is_lone_cpu_scalar(argument: Argument) -> bool:
    is_listed = len(argument.slot) > 1
    return argument.device == "cpu" and argument.value.dim() == 0 and not (argument.is_written or is_listed)


def _is_accepted_anywhere(op: str, argument: Argument, arguments: Sequence[Argument]) -> bool:
    position = argument.slot[0]
    if op == "__getitem__":
        return position == 1 and (argument.device == "cpu" or argument.value.dim() == 0)
    if op in _INDEXED_WRITES:
        return position in (1, "indices")
    if op in _RECURRENT:
        return _is_batch_sizes(argument)
    return position in HOST_ONLY.get(op, ())


def _is_batch_sizes(argument: Argument) -> bool:
    return argument.slot == (1,) and not argument.value.is_floating_point()


def _first(op: str, arguments: Sequence[Argument]) -> str:
    return arguments[0].device


def _recurrent(op: str, arguments: Sequence[Argument]) -> str:
    data, *rest = (each for each in arguments if not _is_batch_sizes(each))
    weights_at = rest[-1].slot[0]
    for each in sorted(rest, key=lambda each: each.slot[0] != weights_at):
        if each.device != data.device:
            role = "parameter" if each.slot[0] == weights_at else "hidden"
            raise Refusal(
                f"Input and {role} tensors are not at the same device, "
                f"found input tensor at {data.device} and {role} tensor at {each.device}"
            )
    return data.device


def _convolution(op: str, arguments: Sequence[Argument]) -> str:
    data, *rest = arguments
    for role, each in zip(("weight", "bias"), rest, strict=False):
        if each.device == data.device:
            continue
        if type_of(each.device) == type_of(data.device):
            method = "wrapper_CUDA__cudnn_convolution"
            raise Refusal(wording.wrong_argument(role, each.device, data.device, method))
        data_type, other_type = (wording.legacy_type(one.device, one.value.dtype) for one in (data, each))
        message = f"Input type ({data_type}) and {role} type ({other_type}) should be the same"
        if data.device == "cpu" and role == "weight":
            message += " or input should be a MKLDNN tensor and weight is a dense tensor"
        raise Refusal(message)
    return data.device


def _all_alike(message: str) -> Rule:
    def rule(op: str, arguments: Sequence[Argument]) -> str:
        home = arguments[0].device
        other = next(each.device for each in arguments if each.device != home)
        raise Refusal(message.format(op=op, home=home, other=other))

    return rule


_TABLE: list[tuple[Rule, str]] = [
    (_first, "ctc_loss new_tensor new_full view_as expand_as reshape_as tensor_split narrow"),
    (_first, "_pack_padded_sequence _pad_packed_sequence _has_compatible_shallow_copy_type"),
    (_recurrent, " ".join(_RECURRENT)),
    (_convolution, "conv1d conv2d conv3d conv_transpose1d conv_transpose2d conv_transpose3d"),
    (_all_alike("meshgrid expects all tensors to have the same device"), "meshgrid cartesian_prod"),
    (
        _all_alike("torch.{op}: input tensors must all be on the same device, but got {home} and {other}"),
        "block_diag linalg_multi_dot inner linalg_matrix_rank linalg_pinv cosine_similarity",
    ),
    (
        _all_alike(
            "{op} input and window must be on the same device but got self on {home} and window on {other}"
        ),
        "stft istft",
    ),
    (_all_alike("{op}() q tensor must be on the same device as the input tensor"), "quantile nanquantile"),
]
RULES = {name: rule for rule, names in _TABLE for name in names.split()}
