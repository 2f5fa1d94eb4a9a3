"""Finds the modules that were never called. Made-up values may send every token to the same expert."""

import weakref
from collections import Counter
from dataclasses import dataclass, field

from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook

from devfix.runtime.core import private
from devfix.runtime.record import spelled


@dataclass
class _Entry:
    name: str
    """Its path from the first module above it that was called, with `*` for each index, and for each key
    that comes from the program's data."""
    has_weights: bool
    was_called: bool = False
    children: list["_Entry"] = field(default_factory=list)

    def is_idle(self) -> bool:
        return not self.was_called and all(child.is_idle() for child in self.children)


class Uncalled:
    def __init__(self) -> None:
        self._entries: dict[int, _Entry] = {}
        self._roots: list[_Entry] = []

    def install(self) -> None:
        register_module_forward_pre_hook(self._called)

    def summary(self) -> tuple[str, ...]:
        """Each as `Model.layers.*.experts.* (3 of 64)`. What lies inside one of them is left out."""
        idle: Counter[str] = Counter()
        total: Counter[str] = Counter()
        pending = list(self._roots)
        while pending:
            entry = pending.pop()
            total[entry.name] += 1
            if entry.is_idle():
                idle[entry.name] += entry.has_weights
            else:
                pending += entry.children
        return tuple(
            f"{name} ({count} of {total[name]})" if total[name] > 1 else name
            for name, count in sorted(idle.items())
            if count
        )

    def _called(self, module: nn.Module, _arguments: object) -> None:
        if id(module) not in self._entries:
            root = self._enter(module, type(module).__name__)
            if root.children and not private.is_replica(module):
                self._roots.append(root)
        self._entries[id(module)].was_called = True

    def _enter(self, module: nn.Module, name: str) -> _Entry:
        entry = self._entries[id(module)] = _Entry(name, has_weights=False)
        weakref.finalize(module, self._entries.pop, id(module), None).atexit = False
        for link, key, value in private.registered(module):
            # Attention uses the weights of its projection without calling it.
            if (
                link == "child"
                and id(value) not in self._entries
                and not isinstance(module, nn.MultiheadAttention)
            ):
                is_data = isinstance(module, nn.ModuleDict) and not spelled.is_spelled(key)
                entry.children.append(
                    self._enter(value, f"{name}.{'*' if key.isdigit() or is_data else key}")
                )
            entry.has_weights |= link == "parameter" and not isinstance(
                module, nn.ParameterList | nn.ParameterDict
            )
        entry.has_weights |= any(child.has_weights for child in entry.children)
        return entry
