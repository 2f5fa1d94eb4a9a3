"""Acts when a module is imported, so that nothing is imported only to be patched."""

import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

Callback = Callable[[ModuleType], None]


class _Finder:
    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callback]] = {}
        self.substitutes: dict[str, Callback] = {}

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name not in self.callbacks and name not in self.substitutes:
            return None
        # Only the finders after this one: one that wraps imports in the same way would call back here.
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                if spec.loader is not None:
                    spec.loader = _Loader(spec)  # type: ignore[assignment]
                return spec
        return None


class _Loader:
    def __init__(self, spec: ModuleSpec) -> None:
        self._spec = spec
        self._loader: Any = spec.loader

    def __getattr__(self, name: str) -> Any:
        return getattr(self._loader, name)

    def exec_module(self, module: ModuleType) -> None:
        name = self._spec.name
        module.__loader__ = self._spec.loader = self._loader
        _finder.substitutes.pop(name, self._loader.exec_module)(module)
        for callback in _finder.callbacks.pop(name, ()):
            callback(sys.modules.get(name, module))


_finder = _Finder()


def after_import(name: str, callback: Callback) -> None:
    """Call back once the module has been imported, which may be now."""
    if module := sys.modules.get(name):
        callback(module)
    else:
        _finder.callbacks.setdefault(name, []).append(callback)
        _install()


def instead_of_import(name: str, substitute: Callback) -> None:
    """Call `substitute` with the empty module, in place of running the module's code."""
    _finder.substitutes[name] = substitute
    _install()


def _install() -> None:
    if _finder not in sys.meta_path:
        sys.meta_path.insert(0, _finder)
