"""Starts each run, and outlives devfix just long enough to clean up after it.

For a Python program the server is `python script.py` itself, held inside `sitecustomize`. Each fork returns
from there, and Python starts the script as it always does.

The launcher sends a `Request`, and gets a `Reply` when every process has ended.
Anything it sends in between means stop.
"""

import dataclasses
import json
import os
import select
import shutil
import signal
import socket
import sys
import time
from collections.abc import Callable
from typing import NoReturn

from devfix.common import plaindata
from devfix.runtime.boot import preload, processes, run_request
from devfix.runtime.boot.libraries_only import ProjectCode, libraries_only
from devfix.runtime.boot.run_request import Request
from devfix.runtime.boot.spares import Child, Spares
from devfix.runtime.boot.twins import fork_servers
from devfix.runtime.core.import_hooks import after_import
from devfix.runtime.core.scratch import write_at_once
from devfix.runtime.sandbox.kernel import monitor, write_rules
from devfix.runtime.sandbox.kernel.monitor import Monitor
from devfix.trace.settings import DYNAMO_MARK, SERVER_VARIABLE, Reply, Serving

_POLL_MILLISECONDS = 5
_GRACE_SECONDS = 2.0
_DYNAMO = "torch._dynamo"


class Server:
    """It is outside the sandbox, so it imports torch and no other library, nor any of the project."""

    def __init__(self, serving: Serving, before_preload: Callable[[], None]) -> None:
        self._serve_as(serving)
        self._environment = dict(os.environ)
        self._is_restarted = serving.load_variables is not None
        self._spares = Spares()
        self._forks = bool(serving.preload)
        self._before_forking(before_preload)
        self._can_monitor = monitor.available()  # It forks, which costs least before torch is imported.
        self._load_variables = (
            preload.load_variables() if serving.load_variables is None else serving.load_variables
        )
        self._preload(*serving.preload)
        if serving.twins_socket is not None and (twin := fork_servers(serving.twins_socket, self._socket)):
            handover, channel = twin
            self._environment |= handover.variables
            self._serve_as(dataclasses.replace(serving, socket=channel, work_folder=handover.work_folder))

    def _serve_as(self, serving: Serving) -> None:
        self._serving = dataclasses.replace(serving, twins_socket=None)
        self._socket = socket.socket(fileno=serving.socket)
        self._socket.set_inheritable(False)
        self._folder = serving.work_folder
        self._again_marker = os.path.join(self._folder, "again")
        self._dynamo_marker = os.path.join(self._folder, DYNAMO_MARK)

    def serve(self) -> socket.socket | None:
        """Returns only in a fork that is to become the program, with a channel if it may leave a spare."""
        processes.adopt_orphans()
        confines = write_rules.available()
        self._reply(Reply(confines, self._can_monitor, again=self._is_restarted, server_pid=os.getpid()))
        while True:
            try:
                request = run_request.receive(self._socket)
            except EOFError:
                self._leave()
            settings, spent = request.settings, processes.children_seconds()
            is_watched = self._can_monitor and (settings.shadow_folder or settings.network_folder)
            watcher = Monitor(settings) if is_watched else None
            if (child := self._spares.wake(request)) is None:
                if _DYNAMO not in sys.modules and os.path.exists(self._dynamo_marker):
                    self._preload(_DYNAMO)
                sys.stdout.flush()
                ours, theirs = socket.socketpair()
                if (pid := os.fork()) == 0:
                    ours.close()
                    self._become_program(request, watcher)
                    if self._spares.are_wanted(request):
                        return theirs
                    theirs.close()
                    return None
                theirs.close()
                child = Child(pid, ours, watcher.attach() if watcher else None)
            os.close(request.stdin)
            status = self._supervise(child, watcher)
            gave_up = self._spares.note_end(request, child)
            processes.kill_descendants(child.pid, but=self._spares.pids)
            if watcher:
                watcher.close()
            again = self._forks and os.path.exists(self._again_marker)
            if again and not self._is_restarted:
                self._restart()
            if again:
                self._forks = False
                self._spares.close()
            spent = processes.children_seconds() - spent
            named = bool(watcher and watcher.saw_shared_name)
            self._reply(
                Reply(status=status, again=again or gave_up, cpu_seconds=spent, takes_shared_name=named)
            )

    def _before_forking(self, step: Callable[[], object]) -> None:
        try:
            if self._forks:
                with libraries_only(self._serving.root):
                    self._forks = step() is not False
        except ProjectCode:
            self._forks = False

    def _preload(self, *modules: str) -> None:
        folder = self._serving.program_folder
        self._before_forking(lambda: preload.preload(modules, folder, self._load_variables))

    def _restart(self) -> NoReturn:
        """Starts again, once, with the variables that the program sets before it imports torch."""
        with open(self._again_marker) as marker:
            serving = dataclasses.replace(self._serving, load_variables=json.load(marker))
        os.remove(self._again_marker)
        self._socket.set_inheritable(True)
        environment = {**self._environment, SERVER_VARIABLE: json.dumps(plaindata.dump(serving))}
        os.execve(serving.command[0], serving.command, environment)

    def _reply(self, reply: Reply) -> None:
        try:
            self._socket.sendall(json.dumps(plaindata.dump(reply)).encode() + b"\n")
        except ConnectionError:
            self._leave()

    def _supervise(self, child: Child, watcher: Monitor | None) -> int:
        pid, listener, deadline = child.pid, child.listener, float("inf")
        waiting = select.poll()
        waiting.register(self._socket, select.POLLIN)
        if listener:
            waiting.register(listener, select.POLLIN)
        while (status := processes.reap().get(pid)) is None and time.monotonic() < deadline:
            events = dict(waiting.poll(_POLL_MILLISECONDS))
            launcher_spoke = events.pop(self._socket.fileno(), 0)
            if watcher and listener and any(each & select.POLLIN for each in events.values()):
                watcher.answer_one(listener)
            if not launcher_spoke:
                continue
            try:
                launcher_lives = bool(self._socket.recv(1))
            except ConnectionError:
                launcher_lives = False
            if not launcher_lives or deadline < float("inf"):
                break
            # As Ctrl-C would, so that each process can finish its part of the trace.
            processes.signal_group(pid, signal.SIGINT)
            deadline = time.monotonic() + _GRACE_SECONDS
        processes.signal_group(pid, signal.SIGKILL)
        return 128 + signal.SIGKILL if status is None else status

    def _leave(self) -> NoReturn:
        shutil.rmtree(self._folder, ignore_errors=True)
        os._exit(0)

    def _become_program(self, request: Request, watcher: Monitor | None) -> None:
        self._socket.close()
        self._spares.close()
        request.adopt()
        settings = request.settings
        command = list(settings.command or self._serving.command)
        if settings.shadow_folder:
            command = write_rules.confine(settings.writable) + command
        if watcher:
            watcher.restrict()
        if not self._forks:
            _execute(command)
        preload.hide_torch(self._load_variables, self._abandon)
        after_import(_DYNAMO, lambda _: write_at_once(self._dynamo_marker, b""))

    def _abandon(self) -> None:
        write_at_once(self._again_marker, json.dumps(preload.load_variables()).encode())
        os.killpg(run_request.group, signal.SIGKILL)


def _execute(command: list[str]) -> NoReturn:
    for number in (
        signal.SIGPIPE,
        signal.SIGXFSZ,
    ):  # Python ignores these, and the command would inherit that.
        signal.signal(number, signal.SIG_DFL)
    try:
        os.execvp(command[0], command)
    except OSError as error:
        print(f"devfix: cannot run {command[0]}: {error.strerror}", file=sys.stderr, flush=True)
        os._exit(126)
