"""The launcher's end of the server that starts and supervises each run."""

import contextlib
import json
import os
import select
import signal
import socket
import subprocess
import sys
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Self

from devfix.common import plaindata
from devfix.common.errors import DevfixError
from devfix.launch.environment import encode
from devfix.launch.output import OutputRelay
from devfix.launch.program import Program
from devfix.trace.settings import SERVER_VARIABLE, Handover, Reply, Serving, Settings

_POLL_SECONDS = 0.05
_CLEANUP_SECONDS, _EXIT_SECONDS = 10, 1
# Optimizers and these libraries import torch._dynamo, which takes as long as torch itself.
_DYNAMO_HINTS = (b"optim", b"torch.compile", b"checkpoint", b"lightning", b"transformers")


class Supervisor:
    def __init__(
        self, channel: socket.socket, output: int, process: "subprocess.Popen[bytes] | None"
    ) -> None:
        """A twin has no `process`, since it is no child of devfix's."""
        self._socket, self._process = channel, process
        self.output = OutputRelay(output)
        self._received = b""
        self._running = False
        self.pid = 0
        """The server's, once it has answered."""
        self._twins: socket.socket | None = None
        self._asking = threading.Lock()

    @classmethod
    def of_new_server(
        cls,
        program: Program,
        python: str,
        root: Path,
        cwd: Path,
        environment: Mapping[str, str],
        work_folder: Path,
        *,
        keeps_stdout: bool,
        with_twins: bool,
    ) -> Self:
        # Several twins may be asked for at once, and a stream would run those requests together.
        kinds = [socket.SOCK_STREAM] + [socket.SOCK_SEQPACKET] * with_twins
        ours, theirs = zip(*(socket.socketpair(type=kind) for kind in kinds), strict=True)
        reader, writer = os.pipe()
        command = program.command(python, cwd)
        preload = _modules_to_preload(program, cwd)
        serving = Serving(
            theirs[0].fileno(),
            str(work_folder),
            str(root),
            command,
            preload,
            str(program.folder(cwd)),
            twins_socket=theirs[-1].fileno() if with_twins else None,
        )
        with theirs[0], theirs[-1], open(writer, "wb") as output:
            process = subprocess.Popen(
                command if preload else [sys.executable, "-c", ""],
                cwd=cwd,
                env={**environment, SERVER_VARIABLE: encode(serving)},
                stdin=subprocess.DEVNULL,
                stdout=None if keeps_stdout else output,
                stderr=output,
                pass_fds=[each.fileno() for each in theirs],
                # So that it survives a kill of devfix's process group, and can clean up.
                start_new_session=True,
            )
        supervisor = cls(ours[0], reader, process)
        supervisor._twins = ours[-1] if with_twins else None
        return supervisor

    def of_twin(self, handover: Handover) -> "Supervisor":
        """For a copy of the server as it was when it had imported torch. Close that one first."""
        if self._twins is None:
            raise DevfixError("the process that starts the program has ended")
        ours, theirs = socket.socketpair()
        reader, writer = os.pipe()
        with theirs, open(writer, "wb"), self._asking:
            _send(self._twins, encode(handover), theirs.fileno(), writer)
        return Supervisor(ours, reader, None)

    def start(self, settings: Settings, stdin: int) -> None:
        self._running = True
        _send(self._socket, encode(settings), stdin)

    def stop(self) -> None:
        """Interrupt the program, or kill it if this is the second call."""
        with contextlib.suppress(ConnectionError):
            self._socket.sendall(b"\n")

    def poll(self, quiet: bool) -> tuple[Reply | None, bool]:
        """Wait briefly. Gives the server's reply if it came, and whether the program printed anything."""
        ready = select.select([self._socket.fileno(), self.output.fileno()], [], [], _POLL_SECONDS)[0]
        printed = self.output.relay(quiet)
        if self._socket.fileno() not in ready:
            return None, printed
        try:
            chunk = self._socket.recv(4096)
        except ConnectionError:
            chunk = b""
        if not chunk:
            self.output.drain(quiet)
            status = self._status(_EXIT_SECONDS)
            reason = self.output.last_line or ("it was killed" if status is None else f"exit status {status}")
            raise DevfixError(f"the process that starts the program ended early: {reason}")
        self._received += chunk
        if not self._received.endswith(b"\n"):
            return None, printed
        reply, self._received = plaindata.load(Reply, json.loads(self._received)), b""
        self._running, self.pid = False, self.pid or reply.server_pid
        self.output.drain(quiet)
        return reply, printed

    def end_run(self) -> bool:
        """Kills any run that is going on. False if the server has died."""
        try:
            while self._running:
                self.stop()
                self.poll(quiet=True)
        except DevfixError:
            return False
        return self._process is None or self._process.poll() is None

    def close(self) -> None:
        if self.pid and not self._process:
            # A twin closes its end once it has ended its run and removed its folder.
            with contextlib.suppress(OSError):
                self._socket.shutdown(socket.SHUT_WR)
                self._socket.settimeout(_CLEANUP_SECONDS)
                while self._socket.recv(4096):
                    pass
        self._socket.close()
        if self._process:
            # The parent of several servers is to reap them.
            is_leaving = self._running or bool(self.pid and self._twins)
            if self._status(_CLEANUP_SECONDS if is_leaving else 0) is None:
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._process.pid, signal.SIGKILL)
                self._process.wait()
        os.close(self.output.fileno())

    def _status(self, patience: float) -> int | None:
        """Asks for no more twins, and waits for the server to end."""
        if self._twins:
            self._twins.close()
            self._twins = None
        with contextlib.suppress(subprocess.TimeoutExpired):
            return self._process.wait(patience) if self._process else None
        return None


def _send(channel: socket.socket, line: str, *descriptors: int) -> None:
    with contextlib.suppress(ConnectionError):  # `poll` will say why.
        socket.send_fds(channel, [b" "], descriptors)
        channel.sendall(line.encode() + b"\n")


def _modules_to_preload(program: Program, cwd: Path) -> tuple[str, ...]:
    # On macOS the system's libraries do not survive a fork.
    if program.kind == "command" or sys.platform != "linux":
        return ()
    source = b""
    if program.kind != "module" and not program.is_generated and (cwd / program.target).is_file():
        with contextlib.suppress(OSError), open(cwd / program.target, "rb") as script:
            source = script.read(2**20)
    dynamo = ("torch._dynamo",) if any(hint in source for hint in _DYNAMO_HINTS) else ()
    return ("torch", *dynamo, "devfix.runtime.install")
