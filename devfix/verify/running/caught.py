"""Tells whether a handler swallows a mismatch, from one run in which it is raised and one that heals it."""

import ast
import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property

from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import (
    CallCount,
    Crash,
    DeviceError,
    Draws,
    Escape,
    Fingerprint,
    Gradients,
    Mismatch,
    Span,
    SuiteTest,
    Visit,
)
from devfix.verify import results


class TryBlock:
    """In `caught` the `try` gets its mismatches, and in `healed` it does not."""

    def __init__(self, name: str, caught: Trace, healed: Trace, sources: Mapping[str, Source]) -> None:
        self._caught, self._healed, self._sources = caught, healed, sources
        self._mismatches = [each for each in caught.all(Mismatch) if each.guard == name]
        self._failing = {frame.span for each in self._mismatches for frame in each.frames}
        self._visited = {each.span for each in caught.all(Visit)}
        before, after = _calls(caught), _calls(healed)
        self._skipped = set(after - before)
        """The calls that run less often, or not at all, when the error is raised."""
        self._instead = set(before - after)
        """Those that run only because of it."""

    def swallows(self, repeat: Callable[[], Trace]) -> bool:
        """`repeat` runs the program once more as in `caught`."""
        if any(each.action == "healed" for each in self._mismatches):
            return True  # It tried the same step again and again, until the tracer let it through.
        before, after = _failures(self._caught), _failures(self._healed)
        if after - before:
            return self._fails_further_on()
        if before - after:
            return True
        if self._strays():
            return False
        if _trained(self._healed) - _trained(self._caught) and not self._has_moved:
            return True
        if self._computes_other_tensors(repeat):
            return True
        return self._gets_further() and not (self._has_moved or self._has_same_result())

    def _fails_further_on(self) -> bool:
        """The error, or its handler, had ended the program. Otherwise the program relies on the error."""
        escaped = {each.mismatch for each in self._caught.all(Escape)}
        if not self._caught.succeeded and any(each.id in escaped for each in self._mismatches):
            return True
        crashes = set(self._healed.all(Crash)) - set(self._caught.all(Crash))
        is_accident = bool(crashes) and not any(map(self._is_deliberate, crashes))
        return is_accident and bool(self._skipped - self._failing) and not self._instead

    def _is_deliberate(self, crash: Crash) -> bool:
        nodes = self._nodes_around(crash.frames[0].span) if crash.frames else ()
        return crash.error.startswith("AssertionError") or any(isinstance(each, ast.Raise) for each in nodes)

    def _strays(self) -> bool:
        """Whether healing misleads the program, which then has a mismatch in code that had worked."""
        known = {each.frames[0].span for each in self._caught.all(Mismatch) if each.frames}
        worked = self._visited - known - self._skipped
        diverted = {span for span, _ in _placed(self._caught) - _placed(self._healed)}
        for each in self._healed.all(Mismatch):
            if each.frames and each.kind not in ("host", "slice-copy"):
                origins = (step for one in each.operands for step in self._healed.chain(one.origin))
                if each.frames[0].span in worked or any(
                    at.span in diverted for step in origins for at in step.frames[:1]
                ):
                    return True
        return False

    def _computes_other_tensors(self, repeat: Callable[[], Trace]) -> bool:
        caught, healed = self._caught, self._healed
        # Work that is done again in another way draws its random numbers again too.
        if self._has_moved and _draws(caught) != _draws(healed):
            return False
        uneven = self._skipped | self._instead
        ignored = {results.key_of(each) for each in caught.all(Fingerprint) if each.span in uneven}
        if not results.compare(caught, healed, ignored=ignored).difference:
            return False
        ignored |= results.left_to_chance(caught, [repeat()])
        return results.compare(caught, healed, ignored=ignored).difference is not None

    def _gets_further(self) -> bool:
        """Getting past the failing call is not enough, if the program throws its result away."""
        return bool(self._skipped - self._failing) or any(map(self._has_effect, self._mismatches))

    def _has_effect(self, mismatch: Mismatch) -> bool:
        if isinstance(mismatch, DeviceError):
            return False
        if mismatch.op == "__array__" or any(each.is_written for each in mismatch.operands):
            return True
        for frame in mismatch.frames:
            match self._nodes_around(frame.span)[-2:]:
                case [ast.Expr() | ast.Assign([ast.Name("_")]), _]:
                    return False
                case [ast.Return() | ast.Lambda(), _]:
                    continue
            return True
        return False

    @cached_property
    def _has_moved(self) -> bool:
        """Whether the program answers the error by taking a tensor elsewhere, as a fallback must."""
        is_listed = any(
            each.label == "tolist" and each.span in self._instead for each in self._caught.all(Fingerprint)
        )
        return is_listed or bool(_placed(self._caught, "transfer") - _placed(self._healed))

    def _has_same_result(self) -> bool:
        """Whether the code that runs instead comes to the value that the skipped code ends with."""
        wanted = [
            each
            for each in self._healed.all(Fingerprint)
            # One index or flag is often the same by chance.
            if each.span in self._skipped and ("float" in each.dtype or math.prod(each.shape) > 1)
        ]
        last = [None, *dict.fromkeys(each.span for each in wanted)][-1]
        return any(
            results.are_alike(each, other)
            for each in self._caught.all(Fingerprint)
            if each.span in self._instead
            for other in wanted
            if other.span == last
        )

    def _nodes_around(self, span: Span) -> list[ast.AST]:
        """Outermost first, down to the node that `span` is."""
        from devfix.analysis.parsing import parse_source

        tree = parse_source(span.path, self._sources[span.path].text)
        return list(nodes_around(tree, span)) if tree else []


def nodes_around(node: ast.AST, span: Span) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        if not isinstance(child, ast.stmt | ast.expr):
            yield from nodes_around(child, span)
        elif (child.lineno, child.col_offset) <= (span.line, span.column) and (
            span.end_line,
            span.end_column,
        ) <= (child.end_lineno or 0, child.end_col_offset or 0):
            yield child
            yield from nodes_around(child, span)


def _calls(trace: Trace) -> Counter[Span]:
    """A call that was not counted, as in another thread, counts once."""
    counts: Counter[Span] = Counter()
    for each in trace.all(CallCount):
        counts[each.span] += each.count
    return counts | Counter({each.span for each in trace.all(Visit)})


def _failures(trace: Trace) -> set[object]:
    if trace.succeeded or trace.stopped:
        return set()
    crashes = {
        (each.error.partition(":")[0], *(at.span for at in each.frames[:1])) for each in trace.all(Crash)
    }
    return {trace.status, *crashes, *(each.name for each in trace.all(SuiteTest) if each.failed)}


def _trained(trace: Trace) -> set[Span]:
    return {each.span for each in trace.all(Gradients) if each.count}


def _draws(trace: Trace) -> int:
    return sum(len(each.devices) for each in trace.all(Draws))


def _placed(trace: Trace, kind: str = "") -> set[tuple[Span, str]]:
    placements = (each for each in trace.placements.values() if each.frames and kind in ("", each.kind))
    return {(each.frames[0].span, each.device) for each in placements}
