"""Each module stays on the GPU where the program put it."""

from collections.abc import Container

from devfix.common.device_names import is_gpu
from devfix.diagnosis.symptoms import Symptom, span_of
from devfix.trace.model import Trace
from devfix.trace.records import Span
from devfix.verify.checks.check import Check, Trial, failed, named, passed
from devfix.verify.comparison import Line, first_line


@named("layout")
def check(trial: Trial) -> Check:
    causes = {span for each in trial.symptoms for span in _causes(each)}
    was, now = _module_devices(trial.run.before.trace, causes), _module_devices(trial.run.after.trace)
    for (path, line), devices in was.items():
        if left := devices - now.get((path, line), devices):
            return failed(f"the module that is placed at {path}:{line} leaves {min(left)}")
    return passed("the same layout")


def _module_devices(trace: Trace, but: Container[Span | None] = ()) -> dict[Line, set[str]]:
    """The GPUs that each line moves modules to."""
    devices: dict[Line, set[str]] = {}
    for each in trace.placements.values():
        if each.kind == "move" and is_gpu(each.device) and (span := span_of(each)) and span not in but:
            devices.setdefault(first_line(span), set()).add(each.device)
    return devices


def _causes(symptom: Symptom) -> set[Span | None]:
    """The placements that a fix for the symptom may change, which the start of a split never is."""
    evidence, mismatch = symptom.evidence, symptom.mismatch
    moves = (evidence.placement(id) for holder in symptom.operand.holders for id in holder.moves)
    spans = {span_of(each) for each in (*symptom.chain, *moves) if each} | {span_of(mismatch)}
    if mismatch.process_group:
        # Setting a rank's current GPU changes every placement that names none.
        spans |= {span_of(each) for each in evidence.trace.placements.values() if each.chosen == "current"}
    return spans if mismatch.kind == "primary" else spans - evidence.moves_of_split_modules
