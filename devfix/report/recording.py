"""What `devfix trace` says of the run that it recorded."""

from collections.abc import Iterator

from devfix.report.plain import count
from devfix.trace import held_back
from devfix.trace.model import Trace
from devfix.trace.records import Crash, Cut, HeldBack, Mismatch, Notice, Outcome, Placement, Visit

_STOPPED = {
    "timeout": "the run timed out",
    "interrupt": "the run was interrupted",
    "waiting": "the program seemed to wait for ever, so it was stopped",
}


def is_empty(trace: Trace) -> bool:
    """The program ended badly before its first torch call, so there was no run to record."""
    return not trace.succeeded and not any(isinstance(each, Visit | Placement | Mismatch) for each in trace)


def describe(trace: Trace) -> Iterator[str]:
    yield from (f"notice: {notice.message}" for notice in trace.all(Notice))
    yield from (f"notice: {notice}" for notice in held_back.notices(trace.all(HeldBack)))
    if loops := {cut.loop for cut in trace.all(Cut)}:
        yield f"ended {count(len(loops), 'loop')} early (--full turns this off)"
    for outcome in trace.all(Outcome):
        if outcome.stopped:
            yield _STOPPED[outcome.stopped]
        elif outcome.status:
            errors = [crash.error for crash in trace.all(Crash)]
            yield f"the program failed: {errors[0] if errors else f'exit status {outcome.status}'}"
    if trace.touched_gpu:
        sites = {each.frames[0].span for each in trace.all(Mismatch) if each.frames}
        yield f"saw {count(len(sites), 'place')} with a mismatch"
    elif not is_empty(trace):
        yield "no tensor reached a GPU"
