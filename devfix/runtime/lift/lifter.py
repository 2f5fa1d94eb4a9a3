"""Makes each of the caller's calls as a GPU user would."""

import functools
import os
import threading
import types
from collections.abc import Iterator
from typing import Any

import torch
from torch import nn
from torch.utils.data import Dataset, get_worker_info

from devfix.common.device_names import gpu_named, is_device_name
from devfix.runtime import callers
from devfix.runtime.core import private
from devfix.runtime.core.arguments import Args, Kwargs
from devfix.runtime.core.faults import hide_our_frames
from devfix.runtime.core.specs import name_of
from devfix.runtime.core.tags import device_of
from devfix.runtime.intercept.legacy import LegacyType
from devfix.runtime.lift import hooks
from devfix.runtime.lift.blame import Blame, Crossing
from devfix.runtime.lift.roles import Role, Roles, owner_of, underlying
from devfix.runtime.lift.suites import tests
from devfix.runtime.lift.values import Values
from devfix.runtime.session import Session
from devfix.trace.records import Lifting

_DEVICE = type(torch.empty(0).device)
_ON_HOST = types.SimpleNamespace(is_cuda=False, is_cpu=True)
_HOLDING_THEIR_ITEMS = (list, tuple, range, dict, set, str, torch.Tensor)
_GIVING_HOST_DATA = frozenset({"cpu", "get_state", "get_rng_state", "get_rng_state_all", "pin_memory"})


def install(session: Session, gpus: int, *, heals: bool) -> None:
    """A GPU that is not the current one also exposes a bare `.cuda()`."""
    gpu, recorder = gpu_named(min(gpus - 1, 1)), session.recorder
    hooks.use(Lifter(session, gpu, heals=heals))
    tests.recorder = recorder
    paths = filter(None, map(recorder.project.locate, sorted(callers.files)))
    recorder.emit(Lifting(gpu, tuple(paths)))


class _Pause(threading.local):
    is_on = False


class _Indexed:
    def __init__(self, get: Any) -> None:
        self._get = get

    def __getitem__(self, key: Any) -> Any:
        return self._get(key)


class Lifter(hooks.Hooks):
    def __init__(self, session: Session, gpu: str, *, heals: bool) -> None:
        self._session, self._gpu = session, gpu
        self._roles = Roles(session.recorder.project)
        self._values = Values(session, self._roles, gpu)
        self._blame = Blame(session, self._values, gpu, heals=heals)
        self._pause = _Pause()
        self._is_bad_fork = False
        with private.untraced():
            self._gpu_device = torch.device(gpu)
            self._seen_as_cpu = torch.device("cpu")
            """What the caller is told of a lifted tensor. This very object, if handed back, means the GPU."""
        self._seen_as_text = str(self._seen_as_cpu)
        """The same for a device that the library stores as text. It is not Python's one literal `"cpu"`."""
        self._values.stored.install()
        session.recorder.screen = self._blame.screen
        os.register_at_fork(after_in_child=self._forked)

    def callee(self, function: Any) -> Any:
        if function is isinstance:
            return self._isinstance
        role = self._roles.of(function)
        return functools.partial(self._call, role, function) if role else function

    def indexed(self, container: Any) -> Any:
        kind = type(container)
        if issubclass(kind, (*_HOLDING_THEIR_ITEMS, type)) or not hasattr(kind, "__getitem__"):
            return container
        role = self._roles.of_class(kind)
        is_source = role == "library" or issubclass(kind, Dataset)
        return (
            _Indexed(functools.partial(self._call, role, container.__getitem__)) if is_source else container
        )

    def iterated(self, iterable: Any) -> Any:
        is_plain = issubclass(type(iterable), _HOLDING_THEIR_ITEMS) or hasattr(type(iterable), "__aiter__")
        return iterable if is_plain else self._items(iter(iterable))

    def device(self, value: Any) -> Any:
        if tests.has_named_gpu:
            return value
        if type(value) is str and value == self._gpu:
            return self._seen_as_text
        return self._seen_as_cpu if type(value) is _DEVICE and value == self._gpu_device else value

    def asked(self, owner: Any) -> Any:
        return _ON_HOST if self._is_lifted(owner) else owner

    def _is_lifted(self, value: Any) -> bool:
        is_tensor = issubclass(type(value), torch.Tensor)
        return is_tensor and device_of(value) == self._gpu and not tests.has_named_gpu

    def _isinstance(self, value: Any, kinds: Any, /) -> bool:
        if isinstance(kinds, LegacyType) and self._is_lifted(value):
            value = self._values.to_host(value.detach())
        return isinstance(value, kinds)

    def _forked(self) -> None:
        self._is_bad_fork = self._values.has_lifted

    def _is_paused(self) -> bool:
        # Inside one of torch's own operators the mode is off, and a virtual GPU means nothing.
        is_off = self._pause.is_on or self._is_bad_fork or not self._session.is_intercepting()
        return is_off or get_worker_info() is not None

    def _items(self, iterator: Iterator[Any]) -> Iterator[Any]:
        """Not a generator, which would close the caller's own when it is dropped."""
        return iterator if self._is_paused() else map(self._values.to_gpu, iterator)

    def _call(self, role: Role, function: Any, /, *args: Any, **kwargs: Any) -> Any:
        try:
            if self._is_paused():
                return function(*args, **kwargs)
            callee = underlying(function)
            if issubclass(type(callee), type) and issubclass(callee, Dataset):
                return self._build_on_host(function, args, kwargs)
            return self._cross(role, function, callee, args, kwargs)
        except Exception as error:
            hide_our_frames(error)
            raise

    def _build_on_host(self, function: Any, args: Args, kwargs: Kwargs) -> Any:
        self._pause.is_on = True
        try:
            return function(*self._values.to_host(args), **self._values.to_host(kwargs))
        finally:
            self._pause.is_on = False

    def _cross(self, role: Role, function: Any, callee: Any, args: Args, kwargs: Kwargs) -> Any:
        values, blame, owner = self._values, self._blame, owner_of(callee)
        name = type(callee).__name__ if owner is callee else callee.__name__
        takes_device = role == "library" or name == "to"
        args = tuple(map(self._as_meant, args)) if takes_device else args
        kwargs = {key: self._as_meant(value) for key, value in kwargs.items()}
        named = self._named_devices(name, args if takes_device else (), kwargs)
        with private.untraced():
            devices = values.devices_in((*args, *kwargs.values())) | named
            # An object cannot be told to move what it keeps on the CPU, as a tensor or a module can.
            own = values.devices_in([owner]) if not issubclass(type(owner), types.ModuleType) else set()
            devices |= own if issubclass(type(owner), torch.Tensor | nn.Module) else own - {"cpu"}
        if role == "library":
            blame.named |= named
            if not named and devices <= {self._gpu} and function is callee:
                kwargs = self._with_device(callee, args, kwargs)
        elif callee is torch.Tensor or isinstance(callee, LegacyType):
            args = values.to_host(args)
            if kwargs.get("device") is self._gpu_device:
                del kwargs["device"]
        elif name == "assert_close":
            kwargs["check_device"] = False

        crossing = Crossing(devices, self._session.recorder.copies_to_host)
        running = blame.running
        outer = running.crossing, running.library_crossing
        running.crossing, running.library_crossing = crossing, crossing if role == "library" else outer[1]
        try:
            result = function(*args, **kwargs)
        finally:
            running.crossing, running.library_crossing = outer

        if role == "library":
            blame.returned(crossing, name if owner is callee else callee.__qualname__, result)
        if name == "type" and type(result) is str and self._is_lifted(owner):
            return result.replace(".cuda.", ".")
        if devices <= {self._gpu} and name not in _GIVING_HOST_DATA:
            return values.to_gpu(result, with_objects=not devices or issubclass(type(callee), type))
        values.leave(result)
        return result

    def _as_meant(self, value: Any) -> Any:
        if value is self._seen_as_text:
            return self._gpu
        return self._gpu_device if value is self._seen_as_cpu else value

    def _named_devices(self, name: str, args: Args, kwargs: Kwargs) -> set[str]:
        given = [*args, *kwargs.values()]
        specs = [
            each for each in given if type(each) is _DEVICE or (type(each) is str and is_device_name(each))
        ]
        specs += ["cuda"] if name == "cuda" and not specs else []
        named = set()
        for spec in specs:
            device = name_of(spec)[0]
            named.add(gpu_named(torch.cuda.current_device()) if device == "cuda" else device)
            tests.has_named_gpu |= (
                self._gpu in named and spec is not self._gpu_device and spec is not self._gpu
            )
        tests.has_named_gpu |= name in ("cuda", "to") and any(type(each) is int for each in given)
        return named

    def _with_device(self, callee: Any, args: Args, kwargs: Kwargs) -> Kwargs:
        """A GPU user gives the `device` that the caller left out."""
        parameter = self._roles.device_parameter(callee)
        if parameter is None or len(args) > parameter.position or kwargs.get("device") is not None:
            return kwargs
        return {**kwargs, "device": self._gpu if parameter.wants_text else self._gpu_device}
