"""Variables, and the state of one call."""

import ast
from collections.abc import Callable
from dataclasses import dataclass, field

from devfix.safety.symbolic.logic import FALSE, TRUE, Condition
from devfix.safety.symbolic.run import Run, Value, either, exists


@dataclass(eq=False)
class Scope:
    outer: "Scope | None" = None
    entered: Condition = TRUE
    variables: dict[str, Value] = field(default_factory=dict)
    declared: dict[str, "Scope"] = field(default_factory=dict)
    """The names under `global` or `nonlocal`, with the scope that has each."""
    has_star_import: bool = False
    """From a library, so that any name may be defined."""

    @property
    def outermost(self) -> "Scope":
        return self.outer.outermost if self.outer else self

    def owner_of(self, name: str) -> "Scope":
        if name in self.declared:
            return self.declared[name]
        return self if name in self.variables or not self.outer else self.outer.owner_of(name)

    def read(self, run: Run, name: str) -> Value:
        own = self.declared.get(name, self).variables.get(name, {})
        if not self.outer or (own and not run.here & ~exists(own)):
            return own
        return either(exists(own), own, self.outer.read(run, name)) if own else self.outer.read(run, name)

    def assign(self, run: Run, name: str, value: Value) -> None:
        scope = self.declared.get(name, self)
        is_sure = run.here is scope.entered
        scope.variables[name] = value if is_sure else run.store(scope.variables.get(name), value)


@dataclass
class Loop:
    broken: Condition = FALSE
    continued: Condition = FALSE


@dataclass(eq=False)
class Frame:
    path: str
    scope: Scope
    method_of: tuple[Value, object] | None = None
    """For `super()`: the instance, and the class that the function was written in."""
    result: Value = field(default_factory=dict)
    returned: Condition = FALSE
    on_yield: Callable[[Value], None] = lambda _: None
    loops: list[Loop] = field(default_factory=list)
    shared: dict[ast.AST, Value] = field(default_factory=dict)
