"""After a `--portable` rewrite no line has left a GPU, or come to use one."""

from devfix.common.device_names import is_gpu
from devfix.diagnosis.symptoms import span_of
from devfix.trace.model import Trace
from devfix.trace.records import Span, Visit
from devfix.verify.checks.check import Check, Trial, failed, named, passed
from devfix.verify.comparison import Line, lines_in


@named("same-devices")
def check(trial: Trial) -> Check:
    was, now = _gpus_by_line(trial.run.before.trace), _gpus_by_line(trial.run.after.trace)
    for (path, line), gpus in was.items():
        if now.get((path, line), gpus) != gpus:
            return failed(f"the tensors at {path}:{line} are no longer where they were")
    return passed("each tensor where it was")


def _gpus_by_line(trace: Trace) -> dict[Line, set[str]]:
    seen: list[tuple[Span | None, str]] = [(visit.span, visit.device) for visit in trace.all(Visit)]
    seen += [(span_of(each), each.device) for each in trace.placements.values()]
    gpus: dict[Line, set[str]] = {}
    for span, device in seen:
        for line in sorted(lines_in(span)):
            gpus.setdefault(line, set()).update(filter(is_gpu, [device]))
    return gpus
