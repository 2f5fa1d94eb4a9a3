"""Links a factory that is given `device=y.device` to `y`, if `y` is on the CPU only by default.

The fault is then where `y` was made, and one fix there places both tensors.
"""

from typing import Any

from devfix.runtime.core.arguments import Args, Kwargs
from devfix.runtime.core.conflict import Origin
from devfix.runtime.core.tags import origin_of

_REMEMBERED = 256


class BorrowedDevices:
    def __init__(self) -> None:
        self._lenders: dict[int, tuple[object, Origin]] = {}
        """By the id of a device object. The object is kept too, so that Python does not reuse its id."""

    def read(self, func: Any, args: Args, kwargs: Kwargs) -> Any:
        """The handler for `tensor.device`, which makes a new object each time."""
        device = func(*args)
        origin = origin_of(args[0]) if device.type == "cpu" else None
        if origin is not None and origin.id and origin.device == "cpu" and not origin.strength:
            if len(self._lenders) >= _REMEMBERED:
                self._lenders = dict(list(self._lenders.items())[_REMEMBERED // 2 :])
            self._lenders[id(device)] = device, origin
        return device

    def lender_of(self, device: object) -> Origin | None:
        found = self._lenders.get(id(device))
        return found[1] if found else None
