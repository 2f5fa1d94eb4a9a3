"""CUDA events that time some code become readings of the clock where there is no GPU."""

from collections.abc import Sequence

import libcst as cst

from .availability import Choices, Fallback
from .parsed import Edit, ParsedSource
from .syntax import callee, receiver


def time_by_clock(
    source: ParsedSource, made: cst.Call, calls: Sequence[cst.Call], fallback: Fallback
) -> list[Edit]:
    """`calls` are those of the event's `record`, `synchronize` and `elapsed_time`."""
    edits = Choices(source, made, fallback).or_else(made, "None")
    for call in calls:
        choices, event = Choices(source, call, fallback), source.code(receiver(call) or call)
        if callee(call) == "elapsed_time":
            edits += choices.or_else(call, f"({source.code(call.args[0].value)} - {event}) * 1000")
        elif callee(call) == "record":
            edits += choices.only_with_gpu(
                call, otherwise=f"{event} = {choices.spell('time.perf_counter')}()"
            )
        else:
            edits += choices.only_with_gpu(call)
    return edits
