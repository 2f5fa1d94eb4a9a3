"""Takes back the jump to a loop's last item, where that jump is what makes the program fail."""

import dataclasses
from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path

from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Cut, Mismatch, Notice, Span


def without_harmful_jumps(
    trace: Trace,
    earlier: Collection[Cut] | None,
    root: Path,
    sources: Mapping[str, Source],
    replay: Callable[[tuple[Cut, ...]], Trace],
) -> Trace:
    """A last pass may need those before it, as `states[i + 1] = step(states[i])` does.

    The `earlier` cuts did no harm in an earlier run, so a failure with them is the patch's.
    """
    known = {(cut.path, cut.loop) for cut in earlier or ()}
    notices: list[Notice] = []
    while not trace.stopped:
        cuts = trace.all(Cut)
        jumps = [cut for cut in cuts if cut.runs_last and (cut.path, cut.loop) not in known]
        fails, doubts = _fails_for_no_device(trace), _doubts(trace, root, sources) if jumps else set()
        if not (jumps and (fails or doubts)):
            break
        # The latest is the likeliest, and the others may have bugs to show.
        for suspects in [jumps[-1:], jumps][: len(jumps)]:
            again = replay((*(_without_last(cut, suspects) for cut in cuts), *_others(earlier, cuts)))
            if fails:
                is_better = _failure(again) != _failure(trace)
            else:
                is_better = _failure(again) == _failure(trace) and _doubts(again, root, sources) < doubts
            if is_better or again.stopped:
                notices += [_notice(cut, trace, fails=fails) for cut in suspects if not again.stopped]
                trace = again
                break
        else:
            break
        known |= {(cut.path, cut.loop) for cut in suspects}
    return Trace([*trace, *notices]) if notices else trace


def _without_last(cut: Cut, suspects: Sequence[Cut]) -> Cut:
    return dataclasses.replace(cut, runs_last=False) if cut in suspects else cut


def _others(earlier: Collection[Cut] | None, cuts: Sequence[Cut]) -> list[Cut]:
    """Those of loops that the failed run did not get to."""
    reached = {(cut.path, cut.loop, cut.length) for cut in cuts}
    return [cut for cut in earlier or () if (cut.path, cut.loop, cut.length) not in reached]


def _fails_for_no_device(trace: Trace) -> bool:
    raised = {each.frames[0].span for each in trace.all(Mismatch) if each.frames and each.action != "healed"}
    crashes = [each for each in trace.all(Crash) if each.frames and not each.is_echo]
    return not trace.succeeded and not any(each.frames[0].span in raised for each in crashes)


def _doubts(trace: Trace, root: Path, sources: Mapping[str, Source]) -> set[Span]:
    """Where a mismatch may come from a skipped pass, such as the one that replaces a placeholder."""
    if not trace.all(Mismatch):
        return set()
    from devfix.analysis.workspace import Workspace
    from devfix.diagnosis.symptoms import Evidence

    doubted = Evidence(trace, Workspace(sources, (), root, trace)).caused_by_cuts
    return {each.frames[0].span for each in trace.all(Mismatch) if each.id in doubted}


def _failure(trace: Trace) -> tuple[object, ...]:
    crash = trace.crash
    return trace.status, crash and (crash.error.partition(":")[0], [each.span for each in crash.frames])


def _notice(cut: Cut, trace: Trace, *, fails: bool) -> Notice:
    error = trace.crash.error.partition("\n")[0] if trace.crash else f"status {trace.status}"
    reason = f"the program fails after a jump to it ({error})" if fails else "it needs the passes before it"
    return Notice(
        "unsupported",
        f"the last item of the loop at {cut.path}:{cut.line} was left out, since {reason}; --full runs it",
    )
