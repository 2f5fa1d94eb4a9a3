"""Knows the modules that store the CPU as their device, and have since moved to a GPU."""

import ast
import weakref
from collections.abc import Sequence
from types import FrameType
from typing import Any

import torch
from torch import nn

from devfix.common.device_names import is_device_name, is_gpu
from devfix.runtime.core import private
from devfix.runtime.core.faults import contained
from devfix.runtime.core.patches import observe
from devfix.runtime.core.tags import device_of
from devfix.runtime.lift.device_sources import DeviceSource, are_hard_coded, sources_of
from devfix.runtime.record.scope import reachable
from devfix.runtime.session import Session

Modules = weakref.WeakValueDictionary[int, nn.Module]
"""By id, since modules may define their own hash and equality."""
_DEVICE = type(torch.empty(0).device)


class StoredDevices:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._moved, self._never_told = Modules(), Modules()
        self._is_lifting = False

    def install(self) -> None:
        observe(nn.Module, "__setattr__", contained(self._assigned, self._session.recorder.emit))
        observe(nn.Module, "to", self._after_to)
        observe(nn.Module, "cuda", lambda _result, _earlier, module, *_, **__: self._note_move(module))

    def lift(self, module: nn.Module, gpu: str) -> None:
        """Where a setting gave the stored device, this stands for changing it, so nothing is stale."""
        outer, self._is_lifting = self._is_lifting, True
        try:
            module.to(torch.device(gpu))
        finally:
            self._is_lifting = outer

    def is_stale(self, source: DeviceSource, running: Sequence[FrameType]) -> bool:
        read = source.expression
        if not isinstance(read, ast.Attribute):
            return False
        stale = [each for each in list(self._moved.values()) if _is_cpu(vars(each).get(read.attr))]
        owner, function = ast.unparse(read.value), source.frame.function
        if owner == "self":
            # The method may have returned, and then only its class is known.
            classes = (kind for each in stale for kind in type(each).__mro__)
            return any(function.startswith(f"{kind.__qualname__}.") for kind in classes)
        frames = (frame for frame in running if stale and frame.f_code.co_qualname == function)
        values = (value for frame in frames for text, value, _ in reachable(frame) if text == owner)
        return any(value is each for value in values for each in stale)

    def _assigned(self, _result: None, _earlier: None, module: nn.Module, _name: str, value: Any) -> None:
        if _is_cpu(value) and (frames := self._session.recorder.frames()):
            is_of_weight = self._session.borrowed.lender_of(value) is not None
            if is_of_weight or are_hard_coded(sources_of(self._session.recorder.project.root, frames)):
                self._never_told[id(module)] = module

    def _after_to(
        self, _result: Any, _earlier: None, module: nn.Module, /, *args: Any, **kwargs: Any
    ) -> None:
        if any(map(_is_on_gpu, (*args, *kwargs.values()))):
            self._note_move(module)

    def _note_move(self, module: nn.Module) -> None:
        for each in private.submodules(module):
            if id(each) in self._never_told or (
                not self._is_lifting and any(map(_is_cpu, vars(each).values()))
            ):
                self._moved[id(each)] = each


def _is_cpu(value: Any) -> bool:
    return type(value) in (str, _DEVICE) and str(value) == "cpu"


def _is_on_gpu(value: Any) -> bool:
    if issubclass(type(value), torch.Tensor):
        return is_gpu(device_of(value))
    is_name = type(value) in (str, _DEVICE) and is_device_name(str(value))
    return type(value) is int or (is_name and is_gpu(str(value)))
