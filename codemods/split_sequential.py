"""`layers(x)` becomes `layers[2:](layers[:2](x).to(device))`. The layers keep their checkpoint keys."""

import itertools
from collections.abc import Mapping

import libcst as cst

from .devices import of_tensor
from .parsed import Edit, ParsedSource
from .splice import replace, surround
from .syntax import path_text, positional
from .transfer import suffix_to


def call_in_parts(source: ParsedSource, call: cst.Call, cuts: Mapping[int, str]) -> list[Edit]:
    """`cuts` has each position at which a new device starts, with the path from that layer to a weight."""
    if not path_text(call.func) or len(call.args) != 1 or not positional(call) or not cuts or 0 in cuts:
        return []
    layers, bounds = source.code(call.func), ["", *map(str, sorted(cuts)), ""]
    first, *later = (f"{layers}[{start}:{end}]" for start, end in itertools.pairwise(bounds))
    moves = (suffix_to(of_tensor(f"{layers}[{at}]{path}")) + ")" for at, path in sorted(cuts.items()))
    opening = "".join(f"{part}(" for part in reversed(later))
    return replace(source, call.func, opening + first) + surround(source, call, "", "".join(moves))
