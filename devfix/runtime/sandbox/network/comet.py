"""Comet goes on without its server, but then refuses an artifact with an error."""

from types import ModuleType
from typing import Any

from devfix.runtime.core.patches import Function, around


def install(comet: ModuleType) -> None:
    if not hasattr(getattr(comet, "Experiment", None), "log_artifact"):
        return  # A module of the program's own.

    @around("log_artifact", comet.Experiment)
    def log_artifact(original: Function, experiment: Any, *args: Any, **kwargs: Any) -> Any:
        return original(experiment, *args, **kwargs) if experiment.alive else None
