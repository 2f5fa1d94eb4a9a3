"""`devfix run`: the program keeps its own terminal, files and exit status."""

import contextlib
import signal
import subprocess
import threading
from collections.abc import Iterator
from pathlib import Path

from devfix.errors import DevfixError
from devfix.launch import environment
from devfix.launch.interpreter import check_program, find_python
from devfix.launch.program import Program
from devfix.trace.settings import SETTINGS_VARIABLE, Settings


def run_plain(
    program: Program, *, root: Path, cwd: Path, gpus: int | None = None, python: str | None = None
) -> int:
    """The exit status, as a shell would give it."""
    interpreter = find_python(python, cwd)
    variables = environment.entering(python and interpreter)
    check_program(program, interpreter, cwd, variables)
    variables[SETTINGS_VARIABLE] = environment.encode(Settings(str(root.resolve()), gpus))
    command = program.command(interpreter, cwd)
    try:
        process = subprocess.Popen(command, cwd=cwd, env=variables, close_fds=False)
    except OSError as error:
        raise DevfixError(f"cannot run {command[0]}: {error.strerror}") from None
    with _signals_go_to(process):
        status = process.wait()
    return status if status >= 0 else 128 - status


@contextlib.contextmanager
def _signals_go_to(process: subprocess.Popen[bytes]) -> Iterator[None]:
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    # The terminal sends Ctrl-C to the program too.
    previous = {signal.SIGINT: signal.signal(signal.SIGINT, signal.SIG_IGN)}
    for number in (signal.SIGTERM, signal.SIGHUP, signal.SIGUSR1, signal.SIGUSR2):
        previous[number] = signal.signal(number, lambda received, _: process.send_signal(received))
    try:
        yield
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
