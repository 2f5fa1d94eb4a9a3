"""Tells a loop that trains or evaluates from one that prepares data or walks through layers."""

from time import monotonic
from typing import Any

from torch import nn
from torch.nn.modules.module import register_module_forward_pre_hook
from torch.optim.optimizer import register_optimizer_step_post_hook

from devfix.runtime.record import Recorder
from devfix.trace.files import PartWriter
from devfix.trace.records import Progress

_PROGRESS_SECONDS = 0.5


class Activity:
    def __init__(self, recorder: Recorder) -> None:
        self.calls = 0
        self.last_module = 0
        """The id of the latest module with parameters. Those without are often data transforms."""
        self._steps = 0
        self._recorder = recorder
        register_module_forward_pre_hook(self._calling)
        register_optimizer_step_post_hook(self._stepped)

    @property
    def updates(self) -> int:
        return self._steps + self._recorder.backward_passes

    @property
    def work(self) -> int:
        return self.calls + self.updates

    def _calling(self, module: nn.Module, _args: Any) -> None:
        if next(nn.Module.named_parameters(module), None) is not None:
            self.calls += 1
            self.last_module = id(module)

    def _stepped(self, *_: Any) -> None:
        self._steps += 1


def report_progress(parts_folder: str) -> None:
    writer = PartWriter(parts_folder)
    steps, due = 0, 0.0

    def stepped(*_: Any) -> None:
        nonlocal steps, due
        steps += 1
        if monotonic() >= due:
            due = monotonic() + _PROGRESS_SECONDS
            writer.write(Progress(steps))

    register_optimizer_step_post_hook(stepped)
