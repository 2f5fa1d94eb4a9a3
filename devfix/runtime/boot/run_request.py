"""A run as the launcher asks for it: a line of settings, sent with the run's stdin."""

import functools
import io
import json
import os
import socket
import sys
from dataclasses import dataclass

from devfix.common import plaindata
from devfix.runtime.boot import processes
from devfix.trace.settings import SETTINGS_VARIABLE, Settings

_STARTED_WITH = tuple(sys.orig_argv)
_SCRIPT = len(sys.orig_argv) - len(sys.argv)
"""Its place in the command."""

group = 0
"""The run's process group, which the program may leave."""


@dataclass
class Request:
    line: str
    stdin: int

    @functools.cached_property
    def settings(self) -> Settings:
        return plaindata.load(Settings, json.loads(self.line))

    @property
    def script(self) -> str:
        return "".join((self.settings.command or _STARTED_WITH)[_SCRIPT : _SCRIPT + 1])

    def send(self, channel: socket.socket) -> None:
        socket.send_fds(channel, [b" "], [self.stdin])
        channel.sendall(self.line.encode() + b"\n")

    def adopt(self) -> None:
        """Makes this process, a child of the server, the first of the run."""
        global group
        os.setpgid(0, 0)
        group = os.getpid()
        processes.die_with_parent()
        os.dup2(self.stdin, 0)
        os.close(self.stdin)
        _reopen_stdin()
        os.environ.update({**self.settings.variables, SETTINGS_VARIABLE: self.line})
        command = self.settings.command or _STARTED_WITH
        sys.argv[1:] = command[_SCRIPT + 1 :]
        if self.script != "".join(_STARTED_WITH[_SCRIPT : _SCRIPT + 1]):
            sys.argv[0] = self.script
        sys.orig_argv[:] = command


def receive(channel: socket.socket) -> Request:
    """Raises `EOFError` once the other end is gone."""
    line, [stdin] = receive_line(channel, 1)
    return Request(line, stdin)


def receive_line(channel: socket.socket, count: int) -> tuple[str, list[int]]:
    """With that many descriptors."""
    message = b""
    descriptors: list[int] = []
    while not (descriptors and message.endswith(b"\n")):
        try:
            chunk, received, _, _ = socket.recv_fds(channel, 65536, count)
        except ConnectionError:
            chunk = b""
        if not chunk:
            raise EOFError
        message += chunk
        descriptors += received
    # A stop that came too late for the last run is an empty line.
    return message.decode().strip(), descriptors


def _reopen_stdin() -> None:
    """The old object remembers what kind of file the server's stdin was."""
    raw = io.FileIO(0, closefd=False)
    raw.name = "<stdin>"
    stream = io.TextIOWrapper(io.BufferedReader(raw), sys.stdin.encoding, sys.stdin.errors, newline="\n")
    vars(stream)["mode"] = "r"
    vars(sys).update(stdin=stream, __stdin__=stream)
