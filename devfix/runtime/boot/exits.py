"""Tells the recorder how this process ended, whichever way it ends."""

import _sitebuiltins
import atexit
import contextlib
import functools
import os
import sys
from types import FrameType, ModuleType, TracebackType
from typing import TYPE_CHECKING, Any, NoReturn

from devfix.runtime.core import patches
from devfix.runtime.core.faults import drop_own_frame
from devfix.runtime.core.import_hooks import after_import
from devfix.trace.crashes import crash_of
from devfix.trace.files import PartWriter
from devfix.trace.records import Exit
from devfix.trace.settings import Settings

if TYPE_CHECKING:
    from devfix.runtime.record import Recorder


class Exits:
    def __init__(self, settings: Settings) -> None:
        self.recorder: Recorder | None = None
        """None until the program imports torch."""
        self._writer = PartWriter(settings.parts_folder)
        self._reported: BaseException | None = None
        self._exited_over: BaseException | None = None
        self._closed_in = 0

    def install(self) -> None:
        show, leave = sys.excepthook, os._exit

        def excepthook(kind: type[BaseException], error: BaseException, tail: TracebackType | None) -> None:
            self._crashed(error)
            show(kind, error, tail)

        @functools.wraps(leave)
        def _exit(status: int) -> NoReturn:
            with contextlib.suppress(Exception):
                self._leaving(sys._getframe(1))
                self._close()
            leave(status)

        def exiting(status: object = None) -> None:
            # Hydra, like many scripts, prints the error itself and exits from the handler.
            self._exited_over = sys.exception() if status else None
            self._leaving(sys._getframe(2))

        patches.observe(sys, "exit", before=exiting)
        patches.observe(
            _sitebuiltins.Quitter, "__call__", before=lambda _, code=None: self._leaving(sys._getframe(2))
        )
        patches.replace(sys, excepthook=excepthook)
        patches.replace(os, _exit=_exit)
        atexit.register(self._at_exit)
        after_import("multiprocessing.process", self._watch_processes)

    def _watch_processes(self, module: ModuleType) -> None:
        """multiprocessing prints a child's exception itself, without `sys.excepthook`."""
        bootstrap = module.BaseProcess._bootstrap

        def _bootstrap(process: Any, *args: Any, **kwargs: Any) -> Any:
            run = process.run

            def run_and_report() -> None:
                try:
                    run()
                except BaseException as error:
                    # torch.multiprocessing.spawn catches the error and exits from the handler.
                    cause = error.__context__ if isinstance(error, SystemExit) and error.code else error
                    if cause:
                        self._crashed(cause)
                    drop_own_frame(error)
                    raise

            process.run = run_and_report
            return bootstrap(process, *args, **kwargs)

        patches.replace(module.BaseProcess, _bootstrap=_bootstrap)

    def _leaving(self, frame: FrameType) -> None:
        if self.recorder and (span := self.recorder.span_of(frame)):
            self.recorder.emit(Exit(span))

    def _at_exit(self) -> None:
        # The program may have replaced the hook. pytest sets last_value too, for a failed test.
        error = getattr(sys, "last_value", None)
        if error and error.__traceback__ and _reached_the_top(error.__traceback__):
            self._crashed(error)
        elif self._exited_over and not self._reported:
            self._crashed(self._exited_over)
        self._close()

    def _crashed(self, error: BaseException) -> None:
        if error is self._reported or not isinstance(error, Exception):
            return
        self._reported = error
        if self.recorder:
            self.recorder.crashed(error)
        else:
            self._writer.write(crash_of(error))

    def _close(self) -> None:
        if self.recorder and self._closed_in != os.getpid():
            self._closed_in = os.getpid()
            self.recorder.close()


def _reached_the_top(tail: TracebackType) -> bool:
    frame = tail.tb_frame
    return frame.f_globals.get("__name__") in ("__main__", "runpy")
