"""Starts the driver of generated calls, in the sandbox."""

import dataclasses
import json
import math
from collections.abc import Callable, Sequence
from pathlib import Path

from devfix.common import plaindata
from devfix.launch.launcher import Launcher
from devfix.launch.memory import free_memory
from devfix.launch.options import Options
from devfix.launch.room import cores
from devfix.launch.workload import RunSpec, Workload
from devfix.trace.calls import DRIVER, Job, Target
from devfix.trace.model import Trace
from devfix.trace.records import Record

_BYTES_PER_WORKER = 2**31
_SUITE_SECONDS = 1800.0


def words_for(job: Job, file: Path) -> list[str]:
    """The program that does this job, which is saved in `file`."""
    file.write_text(json.dumps(plaindata.dump(job)), encoding="utf-8")
    return [DRIVER, str(file)]


def sealed(options: Options) -> Options:
    """Of the user's options, those that make sense where there is no program."""
    return dataclasses.replace(
        options,
        gpus=2,
        traces=(),
        allow_writes=False,
        allow_network=(),
        explore=False,
        also=(),
        portable=False,
        lift=True,
        full=True,
        timeout=_SUITE_SECONDS,
    )


def find_calls(
    targets: Callable[[], Sequence[Target]],
    options: Options,
    folder: Path,
    on_record: Callable[[Record], None] | None = None,
    jobs: int | None = None,
) -> Trace:
    """Gives a `Tried` for each target that it got to. `targets` is called while torch is being imported."""
    file = folder / "targets.json"
    # The driver has a limit for each call. With no timeout, one that sleeps would end the whole run.
    options = dataclasses.replace(sealed(options), lift=False, weightless=False, timeout=math.inf)
    with Launcher(Workload.parse([DRIVER, file], options), on_record) as launcher:
        room = free_memory() // _BYTES_PER_WORKER if free_memory() else cores()
        job = Job(tuple(targets()), jobs or max(1, min(cores(), room)))
        words_for(job, file)
        return launcher.run(RunSpec(plain=True)) if job.targets else Trace()
