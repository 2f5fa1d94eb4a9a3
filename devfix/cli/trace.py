"""`devfix trace`."""

from pathlib import Path
from typing import Annotated

import typer

from devfix.cli.output import check_destination, say
from devfix.cli.program import (
    AllowNetwork,
    AllowWrites,
    Full,
    GpuMemory,
    Gpus,
    Lift,
    ProgramWords,
    Python,
    Timeout,
    Weightless,
    options_from,
    required,
    with_interpreter,
)


def trace(
    context: typer.Context,
    output: Annotated[Path, typer.Option("-o", "--output", metavar="PATH", help="The trace file to write.")],
    program: ProgramWords = None,
    gpus: Gpus = None,
    gpu_memory: GpuMemory = None,
    lift: Lift = False,
    weightless: Weightless = False,
    python: Python = None,
    full: Full = False,
    timeout: Timeout = None,
    allow_writes: AllowWrites = False,
    allow_network: AllowNetwork = None,
) -> None:
    """Record a run, for `fix --trace` and `explain`."""
    from devfix.pipeline import record
    from devfix.report.progress import LiveProgress
    from devfix.report.recording import describe, is_empty
    from devfix.trace.files import write_trace

    words = required(program)
    options = options_from(context)
    check_destination(output, "-o")
    options = with_interpreter(options)
    with LiveProgress() as progress:
        progress.on_phase("tracing")
        recorded = record(words, options, on_record=progress.on_record)
    for line in describe(recorded):
        say(line)
    if is_empty(recorded):
        say(f"nothing was recorded, so {output} was not written")
        raise typer.Exit(3)
    write_trace(output, recorded)
    say(f"wrote {output}")
