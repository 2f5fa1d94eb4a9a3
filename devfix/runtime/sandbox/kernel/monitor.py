"""Watches one run's system calls from outside it, in the process that started it."""

import contextlib
import errno
import functools
import os
import select
import signal
import socket
import struct
from collections.abc import Callable

from devfix.common.addresses import EVERYWHERE
from devfix.runtime.sandbox import untraced_python
from devfix.runtime.sandbox.kernel import connections, file_changes, seccomp
from devfix.runtime.sandbox.kernel.seccomp import Listener, Paused, Trap
from devfix.runtime.sandbox.network.gate import Gate
from devfix.trace.files import PartWriter
from devfix.trace.settings import Settings

_EXECVE = Trap((59, 221))
_TRIAL_MILLISECONDS = 10_000


class Monitor:
    """Made before the fork. The child then calls `restrict`, and the parent `attach`."""

    def __init__(self, settings: Settings) -> None:
        self._files = file_changes.FileChanges(settings)
        self._writer = PartWriter(settings.parts_folder)
        self._answers: dict[Trap, Callable[[Paused], int | None]] = {_EXECVE: self._note_command}
        if settings.network_folder and EVERYWHERE not in settings.allowed_addresses:
            gate = Gate(settings)
            self._answers |= {
                trap: functools.partial(each, gate) for trap, each in connections.ANSWERS.items()
            }
        self._protects_files = bool(settings.shadow_folder)
        if self._protects_files:
            self._files.added.start()
            for trap, targets in file_changes.TARGETS.items():
                self._answers[trap] = functools.partial(self._files.answer, targets)
        self._traps = {trap.number: trap for trap in self._answers}
        self._ours, self._theirs = socket.socketpair()

    @property
    def saw_shared_name(self) -> bool:
        return self._files.added.has_lasting_name or self._files.chose_port

    def restrict(self) -> None:
        with self._ours, self._theirs:
            seccomp.install(self._answers, self._theirs)

    def attach(self) -> Listener | None:
        self._theirs.close()
        with self._ours:
            return Listener.received_from(self._ours)

    def answer_one(self, listener: Listener) -> None:
        if call := listener.receive():
            trap = self._traps[call.number]
            try:
                error = self._answers[trap](call)
            except (OSError, ValueError, OverflowError, struct.error):
                # Its arguments are bad, or it hides its memory. Landlock still protects the files.
                error = errno.EPERM if trap in connections.ANSWERS else None
            listener.answer(call, error)

    def close(self) -> None:
        self._ours.close()
        self._theirs.close()
        if self._protects_files:
            self._files.added.remove_all()

    def _note_command(self, call: Paused) -> None:
        if untraced_python.is_python(call.text(call.arguments[0])):
            variables = dict(each.partition("=")[::2] for each in call.texts(call.arguments[2]))
            if notice := untraced_python.notice(list(call.texts(call.arguments[1])), variables):
                self._writer.write(notice)


@functools.cache
def available() -> bool:
    """Found by trying, since containers, other monitors and limits on debuggers can each prevent it."""
    if not seccomp.is_known_machine():
        return False
    ours, theirs = socket.socketpair()
    pid = os.fork()
    if pid == 0:
        with contextlib.suppress(BaseException):
            seccomp.install([_EXECVE], theirs)
            os.execv("/", ["/"])
        os._exit(0)
    theirs.close()
    try:
        with ours:
            listener = Listener.received_from(ours)
        return listener is not None and _can_answer(listener)
    except OSError:
        return False
    finally:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def _can_answer(listener: Listener) -> bool:
    with contextlib.closing(listener):
        waiting = select.poll()
        waiting.register(listener, select.POLLIN)
        is_ready = any(events & select.POLLIN for _, events in waiting.poll(_TRIAL_MILLISECONDS))
        if not (is_ready and (call := listener.receive()) and call.text(call.arguments[0]) == "/"):
            return False
        listener.answer(call, None)
        return True
