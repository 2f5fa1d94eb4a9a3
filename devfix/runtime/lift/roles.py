"""Whose code the caller is about to call, and what that code is for."""

import contextlib
import functools
import inspect
import re
import sys
import types
from typing import Any, Literal, NamedTuple

import torch
from torch import nn
from torch.utils.data import Dataset

from devfix.runtime import callers
from devfix.runtime.project import Project
from devfix.runtime.record.scope import namespace_of

Role = Literal["library", "other"] | None
"""`other` is torch or an installed package. None: nothing that it gives needs lifting."""

# Some of these look at the frame that calls them, and so must be called directly.
_WITHOUT_TENSORS = sys.stdlib_module_names | {"pytest", "_pytest", "hypothesis", "numpy", "mock"}
_FOR_THE_HOST = re.compile(
    r"plot\w*|show|imshow|vis|viz|visuali[sz]\w*|figure|numpy|np|ndarray|pandas|dataframe|pil|datasets?|cpu"
)
_FOR_CPU_INPUTS = re.compile(r"datasets?|cpu")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Za-z][a-z]*")
_MOST_SIGNATURES = 4096


class DeviceParameter(NamedTuple):
    position: int
    wants_text: bool


def is_named_for_host(path: str, function: str) -> bool:
    """Whether its results are meant to be on the CPU."""
    return any(map(_FOR_THE_HOST.fullmatch, _words(path, function)))


def is_named_for_cpu_inputs(path: str, function: str) -> bool:
    return any(map(_FOR_CPU_INPUTS.fullmatch, _words(path, function)))


def _words(path: str, function: str) -> list[str]:
    """The first part of the path is left out, since a whole library is not for the host by its name."""
    return [word.lower() for word in _WORD.findall(f"{path.partition('/')[2]} {function}")]


def underlying(callee: Any) -> Any:
    while type(callee) is functools.partial:
        callee = callee.func
    return callee


def owner_of(callee: Any) -> Any:
    """The object that the call works on, if any."""
    kind = type(callee)
    if kind is types.MethodType or kind is types.BuiltinFunctionType:
        return callee.__self__
    return None if kind is types.FunctionType or issubclass(kind, type) else callee


class Roles:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._modules: dict[object, Role] = {}
        self._device_parameters: dict[object, DeviceParameter | None] = {}

    def of(self, callee: Any) -> Role:
        callee = underlying(callee)
        function: Any = callee.__func__ if type(callee) is types.MethodType else callee
        kind = type(function)
        if kind is types.BuiltinFunctionType:
            is_method = issubclass(type(function.__self__), torch.Tensor)
            return "other" if is_method or function is next else self._of_module(function.__module__)
        if kind is types.FunctionType:
            is_own = function.__code__.co_filename in callers.files
            return None if is_own else self._of_module(function.__module__)
        return self.of_class(function if issubclass(kind, type) else kind)

    def of_class(self, kind: type) -> Role:
        roles = [self._of_module(base.__module__) for base in kind.__mro__]
        return (
            "library"
            if "library" in roles
            else "other"
            if issubclass(kind, nn.Module | Dataset)
            else roles[0]
        )

    def device_parameter(self, callee: Any) -> DeviceParameter | None:
        """Of a function, method or class of the library's, its optional parameter `device`."""
        key = (callee.__func__, "bound") if type(callee) is types.MethodType else callee
        if not (type(callee) in (types.MethodType, types.FunctionType) or issubclass(type(callee), type)):
            return None
        if key not in self._device_parameters:
            if len(self._device_parameters) > _MOST_SIGNATURES:
                self._device_parameters.clear()
            self._device_parameters[key] = _device_parameter(callee)
        return self._device_parameters[key]

    def _of_module(self, name: object) -> Role:
        if not isinstance(name, str):
            return None
        if name not in self._modules:
            file = namespace_of(sys.modules.get(name)).get("__file__")
            if isinstance(file, str) and self._project.path_of(file):
                self._modules[name] = "library"
            elif file in callers.files or name == "__main__" or name.partition(".")[0] in _WITHOUT_TENSORS:
                self._modules[name] = None
            else:
                self._modules[name] = "other"
        return self._modules[name]


def _device_parameter(callee: Any) -> DeviceParameter | None:
    with contextlib.suppress(TypeError, ValueError):
        for position, each in enumerate(inspect.signature(callee).parameters.values()):
            if each.name == "device" and each.default is not each.empty and each.kind != each.POSITIONAL_ONLY:
                is_keyword = each.kind == each.KEYWORD_ONLY
                return DeviceParameter(sys.maxsize if is_keyword else position, isinstance(each.default, str))
    return None
