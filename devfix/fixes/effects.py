"""What a rewrite does to a value, from which its cost and its sense are weighed."""

from dataclasses import dataclass
from typing import Literal

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.trace.records import Operand

How = Literal[
    "copied",  # a transfer follows `node`
    "copied-if-tensor",  # the same, behind a test of its type
    "items-copied",  # `node` is a collection, and each of its items gets a transfer
    "items-copied-if-tensor",
    "rebound-before",  # `name = name.to(...)` goes above the statement `node`
    "rebound-after",  # or below it
    "result-assigned",  # the statement `node` moved `name` and dropped the result, and now keeps it
    "created-there",  # the call `node` gives its result on another device, with no copy added
    "loaded",  # the same, for all that a file holds
    "buffer",  # the attribute `node` becomes a buffer, and so moves with its module
    "module",  # the module `node` moves
    "left-on-host",  # `node` moved a part of a loader's batches, and no longer does
]


@dataclass(frozen=True)
class Effect:
    how: How
    site: Site
    node: cst.CSTNode
    device: str = ""
    """The expression that names the new device, `cpu`, or nothing if the rewrite names none."""
    name: str = ""
    copies: Operand | None = None
    """What crosses between devices, if that is not the misplaced operand."""

    @property
    def is_rebinding(self) -> bool:
        return self.how in ("rebound-before", "rebound-after", "result-assigned")

    @property
    def adds_copy(self) -> bool:
        return self.is_rebinding or "copied" in self.how
