"""A program that was made to run with no GPU computes there what it does with one.

With no GPU a transfer makes no copy, so a later write to either tensor reaches both.
"""

from collections.abc import Collection, Sequence
from itertools import takewhile

from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import Fingerprint, Machine, Visit
from devfix.verify import results
from devfix.verify.checks.check import Check, named, passed, undecided
from devfix.verify.phrases import at
from devfix.verify.running.runs import Runs


@named("cpu-results")
def check(runs: Runs, edits: Sequence[Edit], with_gpus: Trace, without: Trace) -> Check:
    """Both traces are of the program with the `edits`."""
    if not _difference(with_gpus, without):
        return passed()
    gpus = max((each.gpus for each in with_gpus.all(Machine)), default=1)
    drawn_alike = runs.on_other_machine(edits, gpus or 1, like=without)
    if not _difference(drawn_alike, without):
        return passed()
    noisy = results.left_to_chance(without, [runs.on_other_machine(edits, 0)])
    if not (found := _difference(drawn_alike, without, noisy)):
        return passed()
    what = f"the result{at(found.span)}" if found.span else f"`{found.label}`"
    return undecided(
        f"with no GPU {what} is not what it is with one. There `.to()` and `.cpu()` make no copy, "
        "so add `.clone()` where either tensor is written to later"
    )


def _difference(
    with_gpus: Trace, without: Trace, ignored: Collection[results.Key] = ()
) -> Fingerprint | None:
    """None too if the program takes another course, size or precision where there is a GPU."""
    found = results.compare(with_gpus, without, ["autocast", "generator"], ignored).difference
    if found is None:
        return None

    def strays(trace: Trace, other: Trace) -> bool:
        """Whether, before the difference, it computed at a place that the other never reached."""
        own = (each for each in trace.all(Fingerprint) if each.worker == found.worker)
        earlier = takewhile(lambda each: results.key_of(each) != results.key_of(found), own)
        return not {each.span for each in earlier} <= {None, *(each.span for each in other.all(Visit))}

    matching = (each for each in without.all(Fingerprint) if results.key_of(each) == results.key_of(found))
    is_alike = all((each.shape, each.dtype) == (found.shape, found.dtype) for each in matching)
    return found if is_alike and not (strays(with_gpus, without) or strays(without, with_gpus)) else None
