"""Python's built-in functions, and those of its standard library that pass values on."""

from devfix.safety.symbolic.python_calls import iteration, plain, reflection, wrapping
from devfix.safety.symbolic.python_calls.registry import ACTIONS

__all__ = ["ACTIONS", "iteration", "plain", "reflection", "wrapping"]
