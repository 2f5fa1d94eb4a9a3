"""CPU kernels for the five operators under `SyncBatchNorm`, which torch has only for CUDA."""

import torch
from torch import Tensor

_library = torch.library.Library("aten", "IMPL")


def install() -> None:
    for kernel in (
        batch_norm_stats,
        batch_norm_gather_stats_with_counts,
        batch_norm_elemt,
        batch_norm_backward_reduce,
        batch_norm_backward_elemt,
    ):
        _library.impl(kernel.__name__, kernel, "CPU")


def batch_norm_stats(input: Tensor, eps: float) -> tuple[Tensor, Tensor]:
    wide = input.to(torch.promote_types(input.dtype, torch.float32))
    variance, mean = torch.var_mean(wide, _other_dims(input), correction=0)
    return mean, (variance + eps).rsqrt()


def batch_norm_gather_stats_with_counts(
    input: Tensor,
    means: Tensor,
    inverse_deviations: Tensor,
    running_mean: Tensor | None,
    running_variance: Tensor | None,
    momentum: float,
    eps: float,
    counts: Tensor,
) -> tuple[Tensor, Tensor]:
    total = counts.to(means.dtype).sum()
    shares = (counts / total).unsqueeze(1)
    mean = (shares * means).sum(0)
    variance = (shares * (inverse_deviations**-2 - eps + (means - mean) ** 2)).sum(0)
    if running_mean is not None:
        running_mean.lerp_(mean.to(running_mean.dtype), momentum)
    if running_variance is not None:
        running_variance.lerp_((variance * total / (total - 1)).to(running_variance.dtype), momentum)
    return mean, (variance + eps).rsqrt()


def batch_norm_elemt(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    inverse_deviation: Tensor,
    eps: float,
) -> Tensor:
    scale = inverse_deviation if weight is None else inverse_deviation * weight
    output = (input - _per_channel(mean, input)) * _per_channel(scale, input)
    return (output if bias is None else output + _per_channel(bias, input)).to(input.dtype)


def batch_norm_backward_reduce(
    gradient: Tensor,
    input: Tensor,
    mean: Tensor,
    inverse_deviation: Tensor,
    weight: Tensor | None,
    *wanted: bool,
) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    total = gradient.sum(_other_dims(input), dtype=mean.dtype)
    covariance = (gradient * (input - _per_channel(mean, input))).sum(_other_dims(input))
    dtype = mean.dtype if weight is None else weight.dtype
    return total, covariance, (covariance * inverse_deviation).to(dtype), total.to(dtype, copy=True)


def batch_norm_backward_elemt(
    gradient: Tensor,
    input: Tensor,
    mean: Tensor,
    inverse_deviation: Tensor,
    weight: Tensor | None,
    total: Tensor,
    covariance: Tensor,
    counts: Tensor,
) -> Tensor:
    count = counts.sum()
    slope = _per_channel(covariance / count * inverse_deviation**2, input)
    centered = gradient - _per_channel(total / count, input) - (input - _per_channel(mean, input)) * slope
    scale = inverse_deviation if weight is None else inverse_deviation * weight
    return (centered * _per_channel(scale, input)).to(input.dtype)


def _other_dims(input: Tensor) -> list[int]:
    return [0, *range(2, input.dim())]


def _per_channel(values: Tensor, input: Tensor) -> Tensor:
    return values.view(-1, *[1] * (input.dim() - 2))
