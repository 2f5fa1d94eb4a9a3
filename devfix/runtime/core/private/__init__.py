"""All that the runtime uses of torch's private API, under names of our own.

No other file imports or reads a private name, and `tests/runtime/core` keeps it so. Tables of operators and
of wrapped functions elsewhere list some as text.
"""

from devfix.runtime.core.private.calls import *  # noqa: F403
from devfix.runtime.core.private.loaders import *  # noqa: F403
from devfix.runtime.core.private.objects import *  # noqa: F403
