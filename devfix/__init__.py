"""Finds and fixes PyTorch device bugs.

The traced process imports this package too, so everything here is loaded on first use.
"""

from typing import TYPE_CHECKING, Any

from devfix.errors import DevfixError
from devfix.version import __version__

if TYPE_CHECKING:
    from devfix.api import Result, fix

__all__ = ["DevfixError", "Result", "__version__", "fix"]


def __getattr__(name: str) -> Any:
    if name not in ("Result", "fix"):
        raise AttributeError(f"module 'devfix' has no attribute {name!r}")
    from devfix import api

    return getattr(api, name)


def load_ipython_extension(shell: Any) -> None:
    """Called by `%load_ext devfix`."""
    from devfix.integrations.ipython import load_ipython_extension

    load_ipython_extension(shell)
