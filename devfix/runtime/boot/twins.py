"""Lets several launchers have servers of their own for one import of torch.

The process that made the import forks them all, and runs nothing itself. So no server is below another,
where it would be taken for a process of that one's run.
"""

import contextlib
import json
import os
import socket
import sys

from devfix.common import plaindata
from devfix.runtime.boot import run_request
from devfix.trace.settings import Handover


def fork_servers(descriptor: int, first_socket: socket.socket) -> tuple[Handover, int] | None:
    """Returns only in a server: None in the first, and in a twin what it was handed, with its socket."""
    sys.stdout.flush()
    with socket.socket(fileno=descriptor) as requests:
        if (first := os.fork()) == 0:
            return None
        first_socket.close()
        _write_to(os.open(os.devnull, os.O_WRONLY))
        with contextlib.suppress(EOFError, OSError):
            while True:
                line, (channel, output) = run_request.receive_line(requests, 2)
                is_twin = False
                with contextlib.suppress(OSError):  # The closed socket will tell.
                    is_twin = os.fork() == 0
                if is_twin:
                    return _become_twin(plaindata.load(Handover, json.loads(line)), output), channel
                os.close(channel)
                os.close(output)
    os._exit(_status_once_all_end(first))


def _become_twin(handover: Handover, output: int) -> Handover:
    _write_to(output)
    os.environ.update(handover.variables)
    if tempfile := sys.modules.get("tempfile"):
        vars(tempfile)["tempdir"] = None
    return handover


def _write_to(output: int) -> None:
    os.dup2(output, 1)
    os.dup2(output, 2)
    os.close(output)


def _status_once_all_end(first: int) -> int:
    status = os.waitstatus_to_exitcode(os.waitpid(first, 0)[1])
    with contextlib.suppress(ChildProcessError):
        while True:
            os.wait()
    return status if status >= 0 else 128 - status
