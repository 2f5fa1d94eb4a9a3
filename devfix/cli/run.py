"""`devfix run`."""

import typer

from devfix.cli.output import say
from devfix.cli.program import (
    AllowNetwork,
    GpuMemory,
    Gpus,
    Lift,
    ProgramWords,
    Python,
    Weightless,
    options_from,
    required,
    with_interpreter,
)


def run(
    context: typer.Context,
    program: ProgramWords = None,
    gpus: Gpus = None,
    gpu_memory: GpuMemory = None,
    lift: Lift = False,
    weightless: Weightless = False,
    python: Python = None,
    allow_network: AllowNetwork = None,
) -> None:
    """Run a program as python would on a machine with GPUs.

    The first mismatch raises, with its cause added to the error. Output, files and exit status are the
    program's own, but with --weightless its writes are thrown away and its uploads held back.
    """
    from devfix.launch import Workload, run_plain

    options = options_from(context)
    words, options = required(program), with_interpreter(options)
    if weightless:
        from devfix.pipeline import run_protected
        from devfix.trace import held_back
        from devfix.trace.records import HeldBack

        trace = run_protected(words, options)
        for notice in held_back.notices(trace.all(HeldBack)):
            say(notice)
        say(f"{'values were made up, and ' * trace.is_made_up}the program's writes were thrown away")
        raise typer.Exit(trace.status)
    raise typer.Exit(run_plain(Workload.parse(words, options)))
