"""All that the runtime uses of torch's private API, under names of our own.

A new release of torch can break these files and no others. `tests/runtime/core` keeps it so.
"""

from devfix.runtime.core.private.calls import *  # noqa: F403
from devfix.runtime.core.private.objects import *  # noqa: F403
