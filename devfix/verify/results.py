"""Compares what two runs computed, by their fingerprints."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from devfix.trace.model import Trace
from devfix.trace.records import Crash, Executions, Fingerprint, Machine, Milestone, Span

Key = tuple[str, Span | None, str, int]

_ROUNDING = 1e-5
_ROUNDING_ON_REAL_GPUS = 2e-3
"""TF32 keeps 10 bits, and work that a fix takes from the CPU may now be done in it."""
_ROUNDING_IN_HALF = 3e-2
_AFTER_ROUNDING = 0.1
_NEAR_ZERO = 1e-3
"""Once rounding has crept in, a difference of nearly equal numbers can be off by all of its size."""
_HALVES = ("float16", "bfloat16")


@dataclass(frozen=True)
class Agreement:
    places: int
    """At how many calls and variables the runs were compared."""
    difference: Fingerprint | None = None
    """The first one, as the earlier run has it."""
    is_partial: bool = False
    """The comparison ended before the run did."""


def compare(
    before: Trace, after: Trace, changes: Collection[Milestone] = (), ignored: Collection[Key] = ()
) -> Agreement:
    """Goes through the results in the order in which they were computed.

    Rounding starts small and a wrong fix starts large, so it is the first difference that tells them apart.
    """
    later, rounding = _by_key(after), _rounding(before)
    has_same_end = _end(before) == _end(after)
    out_of_step = _out_of_step(before, after) if has_same_end else set()
    places, rounded, is_partial = set(), set(), False
    for old in before.all(Fingerprint):
        key = key_of(old)
        if key in ignored or key[:3] in out_of_step or key not in later or not (old.span or has_same_end):
            continue
        new = min(later[key], key=lambda each: _distance(old, each))
        passed = {*old.milestones, *new.milestones}
        # Training makes any rounding grow, until nothing can be told from it.
        if passed & {"redrawn", "failure", *changes} or (old.worker in rounded and "training" in passed):
            is_partial = True
            continue
        places.add((old.span, old.label if old.span is None else ""))
        if _differs(old, new, rounding, has_rounded=old.worker in rounded):
            return Agreement(len(places), old)
        if (old.moments, old.dtype) != (new.moments, new.dtype):
            rounded.add(old.worker)
    return Agreement(len(places), is_partial=is_partial)


def left_to_chance(first: Trace, repeats: Sequence[Trace]) -> set[Key]:
    """The results on which runs of one and the same program do not agree, or may agree only by luck."""
    noisy_sites, noisy_workers, unsteady = set(), set(), set()
    others = [_by_key(each) for each in repeats]
    for one in first.all(Fingerprint):
        key = key_of(one)
        agrees = all(
            any(_distance(one, each) <= _ROUNDING for each in other.get(key, ())) for other in others
        )
        if not agrees:
            noisy_workers.add(one.worker)
            noisy_sites.add(key[:3])
        elif one.worker in noisy_workers and not _is_float(one):
            unsteady.add(key)
    return unsteady | {key_of(each) for each in first.all(Fingerprint) if key_of(each)[:3] in noisy_sites}


def are_alike(one: Fingerprint, other: Fingerprint) -> bool:
    """Whether two calls gave the same values, but for rounding."""
    return _distance(one, other) <= _ROUNDING_ON_REAL_GPUS


def _out_of_step(before: Trace, after: Trace) -> set[tuple[str, Span | None, str]]:
    """Where a library runs an operator more often for one program, so that its nth results are not alike."""
    return {
        (each.worker, each.span, each.label) for each in {*before.all(Executions)} ^ {*after.all(Executions)}
    }


def _differs(old: Fingerprint, new: Fingerprint, rounding: float, *, has_rounded: bool) -> bool:
    is_autocast = "autocast" in (*old.milestones, *new.milestones)
    if old.dtype != new.dtype and not (is_autocast and _is_float(old) and _is_float(new)):
        return True
    if has_rounded:
        is_comparable = _is_float(old) and old.shape == new.shape and old.moments[0] > _NEAR_ZERO
        return is_comparable and _distance(old, new) > _AFTER_ROUNDING
    is_half = is_autocast or old.dtype in _HALVES
    return _distance(old, new) > (_ROUNDING_IN_HALF if is_half else rounding)


def _distance(old: Fingerprint, new: Fingerprint) -> float:
    if old.shape != new.shape:
        return float("inf")
    size = max(old.moments[0], new.moments[0])
    return max(abs(a - b) for a, b in zip(old.moments, new.moments, strict=True)) / size if size else 0.0


def _is_float(result: Fingerprint) -> bool:
    return "float" in result.dtype or "complex" in result.dtype


def _rounding(trace: Trace) -> float:
    return _ROUNDING if all(each.virtual for each in trace.all(Machine)) else _ROUNDING_ON_REAL_GPUS


def _end(trace: Trace) -> object:
    """A run that was stopped ended nowhere in particular."""
    return object() if trace.stopped else (trace.status, {crash.frames[:1] for crash in trace.all(Crash)})


def key_of(result: Fingerprint) -> Key:
    return result.worker, result.span, result.label, result.execution


def _by_key(trace: Trace) -> dict[Key, list[Fingerprint]]:
    """Two processes that a shell script starts one after the other have one name, so keys can repeat."""
    found = defaultdict(list)
    for each in trace.all(Fingerprint):
        found[key_of(each)].append(each)
    return dict(found)
