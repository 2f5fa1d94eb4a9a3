"""`torch.compile` runs eagerly: a compiled graph would hide its calls, and take a minute to build."""

import functools
import warnings
from typing import Any

import torch

from devfix.runtime.core.patches import Function, around
from devfix.runtime.core.private import tracer
from devfix.runtime.session import Session
from devfix.trace.records import Notice

_EAGER = "`torch.compile` ran eagerly, so the compiled graph was not checked."


def install(session: Session) -> None:
    # The hook that it warns of is the one by which long loops are recognised.
    warnings.filterwarnings("ignore", r"Using `torch\.compile\(module\)` when there are global hooks")
    tracer.remember_traces()

    @around("compile", torch)
    def compile_eagerly(original: Function, model: Any = None, **options: Any) -> Any:
        if model is None:
            return functools.partial(torch.compile, **options)
        if not options.get("disable") and session.recorder.is_called_by_project():
            session.recorder.emit(Notice("unsupported", _EAGER))
        if isinstance(model, torch.nn.Module) and not options.get("disable"):
            # The wrapper stays, since programs unwrap `_orig_mod` and checkpoints have it in their keys.
            return torch.compiler.disable(model)
        return model
