"""`torch.jit.trace` turns itself off while an operator runs, and stays off if the operator fails."""

import threading
from typing import Any

import torch

from devfix.runtime.core.faults import drop_own_frame
from devfix.runtime.core.patches import Function
from devfix.runtime.core.private import scripts

_native: Any = torch._C


class _Running(threading.local):
    state: Any = None


_running = _Running()


def remember_traces() -> None:
    def trace(original: Function, *args: Any) -> Any:
        position = next(index for index, each in enumerate(args[1:], 1) if callable(each))

        def remembering(*inputs: Any, **named: Any) -> Any:
            outer, _running.state = _running.state, _native._get_tracing_state()
            try:
                return args[position](*inputs, **named)
            except BaseException as error:
                drop_own_frame(error)
                raise
            finally:
                _running.state = outer

        return original(*args[:position], remembering, *args[position + 1 :])

    scripts.wrap(trace=trace)


def resume_after_failure() -> None:
    """Lets a trace go on as if the failed call had not been made. Otherwise its end crashes the process."""
    state = _running.state
    if state is None or _native._is_tracing():
        return
    # An operator's node gets its outputs once it has run. Without such a node, the pause has another cause.
    unfinished = state.graph().insertPoint().prev()
    if not unfinished.kind().startswith("prim::") and not unfinished.outputsSize():
        unfinished.destroy()
        _native._set_tracing_state(state)
