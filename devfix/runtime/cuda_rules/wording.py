"""CUDA's own error messages, which programs and people search for."""

import torch

from devfix.common.device_names import index_in, is_gpu, type_of

_SAME_DEVICE = "Expected all tensors to be on the same device"
_TYPE_NAMES = {
    torch.float32: "Float",
    torch.float64: "Double",
    torch.float16: "Half",
    torch.bfloat16: "BFloat16",
    torch.uint8: "Byte",
    torch.int8: "Char",
    torch.int16: "Short",
    torch.int32: "Int",
    torch.int64: "Long",
    torch.bool: "Bool",
}

GROUPING = (
    "Tensors of the same index must be on the same device and the same dtype except `step` tensors "
    "that can be CPU and float32/64 notwithstanding"
)
GATHERED_SIZE = "output tensor size must be equal to world_size times input tensor size"
SCATTERED_SIZE = "input tensor must be the same size as output size times world size"


def legacy_type(device: str, dtype: torch.dtype) -> str:
    return f"torch.{'cuda.' * is_gpu(device)}{_TYPE_NAMES.get(dtype, dtype)}Tensor"


def two_devices(first: str, second: str) -> str:
    return f"{_SAME_DEVICE}, but found at least two devices, {first} and {second}!"


def wrong_argument(name: str, device: str, others: str, method: str) -> str:
    return (
        f"{_SAME_DEVICE}, but got {name} is on {device}, different from other tensors on {others} "
        f"(when checking argument in method {method})"
    )


def wrong_indices(indexed: str) -> str:
    return f"indices should be either on cpu or on the same device as the indexed tensor ({indexed})"


def wrong_generator(expected: str, found: str) -> str:
    return f"Expected a '{type_of(expected)}' device type for generator but found '{type_of(found)}'"


def invalid_gradient(index: int, expected: str, found: str, node: str = "") -> str:
    message = f"invalid gradient at index {index} - expected device {expected} but got {found}"
    return f"Function {node} returned an {message}" if node else message


def changed_by_hook(name: str, was: str, found: str, dtype: torch.dtype) -> str:
    types = f"was {legacy_type(was, dtype)} got {legacy_type(found, dtype)}"
    return f"hook '{name}' has changed the type of value ({types})"


def assigned_gradient(tensor: str, gradient: str) -> str:
    advice = "Please ensure that the gradient and the tensor are on the same device"
    if type_of(tensor) != type_of(gradient):
        return (
            f"attempting to assign a gradient with device type '{type_of(gradient)}' to a tensor with "
            f"device type '{type_of(tensor)}'. {advice}"
        )
    return (
        f"attempting to assign a gradient located on device with index '{index_in(gradient)}' to a tensor "
        f"located on device with index '{index_in(tensor)}'. {advice}"
    )


def no_numpy(device: str) -> str:
    return (
        f"can't convert {device} device type tensor to numpy. "
        "Use Tensor.cpu() to copy the tensor to host memory first."
    )


def no_cuda_kernel(name: str, namespace: str = "aten", backend: str = "CUDA") -> str:
    return f"Could not run '{namespace}::{name}' with arguments from the '{backend}' backend."
