"""Keeps compiled code from one run to the next, where Python's and pytest's own caches cannot."""

import contextlib
import hashlib
import marshal
import os
import sys
from collections.abc import Callable
from importlib.util import MAGIC_NUMBER
from typing import Any

from devfix.common.collector import without_collecting
from devfix.runtime.core.scratch import write_at_once


def built_once(folder: str, source: bytes, way: tuple[object, ...], build: Callable[[], Any]) -> Any:
    """`way` has all but the `source` that the result depends on. That must be fit for `marshal`."""
    identity = repr((MAGIC_NUMBER, sys.flags.optimize, way)).encode()
    entry = os.path.join(folder, hashlib.sha256(identity + source).hexdigest())
    with contextlib.suppress(OSError, EOFError), open(entry, "rb") as file:
        return marshal.loads(file.read())
    with without_collecting():
        built = build()
    write_at_once(entry, marshal.dumps(built))
    return built
