"""The dispatch mode that skips kernels. Unlike a function mode, it sees those of the backward pass too."""

import math
from typing import Any

import torch
from torch import Tensor

from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs
from devfix.runtime.core.mode import in_every_thread
from devfix.runtime.core.private import distributed
from devfix.runtime.weightless.operators import Plan, plan_for
from devfix.runtime.weightless.pages import LARGE, Layout, Pages, is_valueless
from devfix.runtime.weightless.shapes import UNKNOWN, layouts_in, predict
from devfix.runtime.weightless.values import made_up
from devfix.runtime.weightless.weights import is_building_module

_WIDEST_ELEMENT = 16


class Skipper(private.KernelMode):
    is_ambient = True
    supports_higher_order_operators = True

    def __init__(self, pages: Pages) -> None:
        super().__init__()
        self._pages = pages

    def install(self) -> None:
        self.__enter__()
        in_every_thread(self)

    def __torch_dispatch__(self, func: Any, types: Any, args: Args = (), kwargs: Kwargs | None = None) -> Any:
        if types and private.overrides_kernels(types):
            return NotImplemented  # The subclass goes first, and we see the kernels that it calls.
        kwargs = kwargs or {}
        with private.untraced():
            plan = plan_for(func) if isinstance(func, private.Operator) else None
            if plan is None or plan.kind == "free":
                return func(*args, **kwargs)
            if plan.body:
                with self:
                    return plan.body(*args, **kwargs)
            tensors = _tensors((*args, *kwargs.values()))
            if not _works_in_memory(tensors, kwargs):
                return func(*args, **kwargs)
            if plan.kind == "collective":
                return self._communicate(plan, func, args, kwargs, tensors)
            if plan.kind == "resizing":
                return self._resize(func, args, kwargs)
            valueless = [each for each in tensors if is_valueless(each.untyped_storage())]
            if plan.kind == "comparing":
                return args[0].shape == args[1].shape if valueless else func(*args, **kwargs)
            if plan.kind == "writing":
                return self._write(plan, func, args, kwargs, valueless)
            return self._compute(plan, func, args, kwargs, tensors, valueless)

    def _compute(
        self,
        plan: Plan,
        func: Any,
        args: Args,
        kwargs: Kwargs,
        tensors: list[Tensor],
        valueless: list[Tensor],
    ) -> Any:
        reads_valueless = plan.kind != "making" and any(
            _is_large(each.nbytes, each.dtype) for each in valueless
        )
        if valueless and not reads_valueless and plan.kind != "making":
            args, kwargs = private.tree_map_only(Tensor, _filled, (args, kwargs))
            valueless = []
        is_weight = bool(valueless) or any(each.is_meta for each in tensors)
        is_gradient = self._pages.has_valueless and private.in_backward()
        limit = LARGE - 1 if is_weight or is_gradient else self._pages.limit
        at_most = _bound((*args, *kwargs.values())) * _WIDEST_ELEMENT
        if plan.starts_weights and at_most >= LARGE and is_building_module():
            limit = LARGE - 1
        if reads_valueless or at_most > limit:
            if plan.name == "index":
                args = (args[0], _without_masks(args[1]))
            prediction = predict(func, args, kwargs, bool(tensors))
            is_too_large = any(each.nbytes > limit for each in layouts_in(prediction))
            if prediction is not UNKNOWN and (reads_valueless or is_too_large):
                return self._invent(prediction, plan.name)
        return self._kept_within(limit, func(*args, **kwargs))

    def _write(self, plan: Plan, func: Any, args: Args, kwargs: Kwargs, valueless: list[Tensor]) -> Any:
        if not valueless:
            return func(*args, **kwargs)
        written = [
            args[position] if position < len(args) else kwargs.get(name) for position, name in plan.written
        ]
        if plan.has_outputs:
            prediction = predict(func, args, kwargs, has_tensors=True)
            if prediction is UNKNOWN:
                return func(*args, **kwargs)
            for tensor, layout in zip(_tensors(written), layouts_in(prediction), strict=False):
                if tensor.shape != layout.shape:
                    tensor.set_(self._invent(layout, plan.name))
        for tensor in _tensors(written):
            if tensor.nbytes >= LARGE:
                self._pages.give_up(tensor.untyped_storage())
            elif (plan.has_outputs or plan.name == "copy_") and not is_valueless(tensor.untyped_storage()):
                tensor.copy_(_made_up_like(tensor, plan.name))
        return written[0] if plan.returns == 1 else tuple(written[: plan.returns]) or None

    def _resize(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        tensor, storage = args[0], args[0].untyped_storage()
        layout = Layout.of(torch.empty(args[1], dtype=tensor.dtype, device="meta"))
        if layout.nbytes > storage.nbytes() and (is_valueless(storage) or layout.nbytes > self._pages.limit):
            # The new memory is on the same GPU.
            grown = self._pages.valueless(layout)
            vars(grown.untyped_storage()).update(vars(storage) | vars(grown.untyped_storage()))
            return tensor.set_(grown)
        return func(*args, **kwargs)

    def _communicate(self, plan: Plan, func: Any, args: Args, kwargs: Kwargs, tensors: list[Tensor]) -> Any:
        large = [each for each in tensors if each.nbytes >= LARGE and each.is_floating_point()]
        if not large:
            return func(*args, **kwargs)
        for tensor in large:
            self._pages.give_up(tensor.untyped_storage())
        work = distributed.finished_work(_tensors(args[:1])).boxed()
        return work if plan.returns == 1 else (args[0], work)

    def _invent(self, prediction: Any, op: str) -> Any:
        if isinstance(prediction, Layout):
            is_large = _is_large(prediction.nbytes, prediction.dtype)
            return self._pages.valueless(prediction) if is_large else made_up(prediction, op)
        if isinstance(prediction, list | tuple):
            parts = [self._invent(part, op) for part in prediction]
            return parts if isinstance(prediction, list) else tuple(parts)
        return prediction

    def _kept_within(self, limit: int, result: Any) -> Any:
        """For a kernel that ran. One whose result could not be predicted may have made more than fits."""
        if type(result) is Tensor and _is_dense(result) and result.is_cpu and result.nbytes >= LARGE:
            if result.nbytes > limit and result.is_floating_point():
                return self._pages.valueless(Layout.of(result))
            self._pages.count(result.untyped_storage())
        elif type(result) in (list, tuple):
            return type(result)(self._kept_within(limit, part) for part in result)
        return result


def _tensors(values: Any) -> list[Tensor]:
    found = []
    for value in values:
        if isinstance(value, Tensor):
            found.append(value)
        elif isinstance(value, list | tuple) and value and type(value[0]) is not int:
            found += _tensors(value)
    return found


def _is_large(nbytes: int, dtype: torch.dtype) -> bool:
    """An elementwise test of such a tensor is valueless too, though it takes up to eight times less room."""
    return nbytes * (8 if dtype == torch.bool else 1) >= LARGE


def _is_dense(tensor: Tensor) -> bool:
    return tensor.layout == torch.strided and not (tensor.is_nested or tensor.is_quantized)


def _works_in_memory(tensors: list[Tensor], kwargs: Kwargs) -> bool:
    """Whether its tensors are dense, and its result is not on the meta device."""
    if not all(map(_is_dense, tensors)) or kwargs.get("layout") not in (None, torch.strided):
        return False
    device = kwargs.get("device")
    return all(each.is_cpu for each in tensors) if device is None else bool(device.type == "cpu")


def _bound(values: Any) -> float:
    """More elements than a kernel would make of these arguments. It saves asking for most predictions."""
    bound = 1.0
    for value in values:
        if isinstance(value, Tensor):
            bound *= max(value.numel(), 2)
        elif isinstance(value, list | tuple):
            bound *= _bound(value)
        elif type(value) in (int, float) and math.isfinite(value):
            bound *= abs(value) + 1
    return bound


def _filled(tensor: Tensor) -> Tensor:
    """A small part of a valueless tensor would read as zeros, which soon turn into NaN."""
    return _made_up_like(tensor) if is_valueless(tensor.untyped_storage()) else tensor


def _made_up_like(tensor: Tensor, op: str = "") -> Tensor:
    return made_up(Layout.of(torch.empty(tensor.shape, dtype=tensor.dtype, device="meta")), op)


def _without_masks(indices: Any) -> list[Tensor | None]:
    """With positions in place of each mask, the result's shape no longer depends on values."""
    spelled: list[Tensor | None] = []
    for index in indices:
        is_mask = index is not None and index.dtype == torch.bool and index.dim() > 0
        spelled += index.nonzero().unbind(1) if is_mask else [index]
    return spelled
