"""`devfix run`: the program keeps its own terminal, files and exit status."""

import contextlib
import ctypes
import functools
import os
import signal
import subprocess
import sys
from collections.abc import Callable

from devfix.common.errors import DevfixError
from devfix.common.interrupts import handled_by
from devfix.common.temporary import folder_with_room
from devfix.launch import environment, shims
from devfix.launch.interpreter import check_program, find_python
from devfix.launch.memory import MemoryWatch
from devfix.launch.workload import Workload
from devfix.trace.settings import SETTINGS_VARIABLE, Settings

_PR_SET_PDEATHSIG = 1
_POLL_SECONDS = 0.1


def run_plain(workload: Workload) -> int:
    """The exit status, as a shell would give it."""
    program, options = workload.program, workload.options
    python, cwd = options.python, options.cwd
    interpreter = find_python(python, cwd)
    variables = environment.entering(python and interpreter)
    check_program(program, interpreter, cwd, variables)
    variables[SETTINGS_VARIABLE] = environment.encode(
        Settings(str(options.root.resolve()), options.gpus, options.gpu_memory, lift=options.lift)
    )
    command = program.command(interpreter, cwd)
    with contextlib.ExitStack() as stack:
        if program.kind == "command":
            shims.shim_python(stack.enter_context(folder_with_room()) / "bin", variables)
        elif program.kind == "notebook":
            stack.enter_context(folder_with_room())  # IPython will need some, for its profile.
        try:
            process = subprocess.Popen(
                command, cwd=cwd, env=variables, close_fds=False, preexec_fn=_ending_with_devfix()
            )
        except OSError as error:
            raise DevfixError(f"cannot run {command[0]}: {error.strerror}") from None
        with handled_by(functools.partial(_forward, process), also=(signal.SIGUSR1, signal.SIGUSR2)):
            status = _wait(process)
    return status if status >= 0 else 128 - status


def _wait(process: subprocess.Popen[bytes]) -> int:
    """It only warns of a lack of memory: the writes are real, and stopping could cut one short."""
    memory = MemoryWatch()
    while not (shortage := memory.shortage()):
        with contextlib.suppress(subprocess.TimeoutExpired):
            return process.wait(_POLL_SECONDS)
    print(f"devfix: warning: {shortage}; --weightless runs a model of any size", file=sys.stderr, flush=True)
    return process.wait()


def _ending_with_devfix() -> Callable[[], object] | None:
    """SIGTERM, so that a launcher such as torchrun ends its workers too."""
    if sys.platform != "linux":
        return None
    return functools.partial(ctypes.CDLL(None).prctl, _PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGTERM))


def _forward(process: subprocess.Popen[bytes], number: int, _: object) -> None:
    # A terminal sends Ctrl-C to the program too.
    if number != signal.SIGINT or not _in_foreground():
        process.send_signal(number)


def _in_foreground() -> bool:
    try:
        with open("/dev/tty") as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
