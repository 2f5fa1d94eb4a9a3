"""The operator under `flex_attention`."""

from typing import Any

import torch

FLEX_MODULE = "torch._higher_order_ops.flex_attention"


def flex_operator() -> Any:
    return torch.ops.higher_order.flex_attention


def flex_casts_under_autocast() -> bool:
    """Older releases leave its inputs as they are."""
    return bool(flex_operator().has_kernel_for_dispatch_key(torch._C.DispatchKey.AutocastCUDA))


def dense_flex_attention(*args: Any, **kwargs: Any) -> tuple[torch.Tensor, ...]:
    """What the operator computes when it is not compiled, as ordinary torch calls."""
    kernel = flex_operator().py_kernels[torch._C.DispatchKey.CompositeExplicitAutograd]
    return tuple(kernel(*args, **kwargs))
