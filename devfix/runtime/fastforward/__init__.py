"""Ends long training and evaluation loops early, so that the code after them runs.

A file is instrumented before it imports torch, so whatever needs torch is imported only by `install`.
"""

import ast
import functools
from typing import TYPE_CHECKING

from devfix.runtime.fastforward import hooks
from devfix.runtime.fastforward.rewrite import Rewriter
from devfix.trace.settings import Settings

if TYPE_CHECKING:
    from devfix.runtime.record import Recorder

__all__ = ["install", "instrument"]


def install(settings: Settings, recorder: "Recorder") -> None:
    """Once per process. Without `settings.fast_forward` it only counts steps."""
    from devfix.runtime.fastforward.activity import report_progress
    from devfix.runtime.fastforward.items import watch_loaders
    from devfix.runtime.fastforward.shared_state import SharedState
    from devfix.runtime.fastforward.trainers import Trainers
    from devfix.runtime.fastforward.watched import WatchedLoop

    if settings.parts_folder:
        report_progress(settings.parts_folder)
    if settings.fast_forward:
        run = SharedState(settings, recorder, hooks.catalog, hooks.branches)
        hooks.watch = functools.partial(WatchedLoop, run)
        Trainers(run).install()
        watch_loaders()


def instrument(tree: ast.Module, path: str) -> ast.Module:
    """Puts the loops of a project file under our control. Only this process knows the result's keys."""
    Rewriter(tree, path, hooks.catalog).visit(tree)
    return tree
