"""Which expression names a device.

For a mismatch, `choice` picks a name that the trace saw: `costs` ranks them, and `surroundings` tells
which hold at the edit. For a hard-coded use of CUDA, which may not have run, `hard_coded` goes by the source.
"""

from devfix.fixes.naming.choice import Demand, DeviceName, at_origin, at_use, best, names, new_literal
from devfix.fixes.naming.first_parameter import first_parameter
from devfix.fixes.naming.guessed import for_guess
from devfix.fixes.naming.untraced import in_function
from devfix.fixes.naming.weights import own_weight

__all__ = [
    "Demand",
    "DeviceName",
    "at_origin",
    "at_use",
    "best",
    "first_parameter",
    "for_guess",
    "in_function",
    "names",
    "new_literal",
    "own_weight",
]
