"""No write that reached a tensor now reaches only a copy of it."""

from devfix.trace.records import SharedWrite
from devfix.verify.checks.check import Check, Trial, failed, named, passed
from devfix.verify.comparison import first_line
from devfix.verify.phrases import at


@named("writes")
def check(trial: Trial) -> Check:
    earlier = {first_line(each.span) for each in trial.run.before.trace.all(SharedWrite)}
    for write in trial.run.after.trace.all(SharedWrite):
        if write.to == "copy" and first_line(write.span) not in earlier:
            return failed(f"the write{at(write.span)} changes only a copy")
    return passed()
