"""Keeps warnings on the program's lines."""

import sys
import traceback
import warnings
from typing import Any

from devfix.runtime.core.faults import RUNTIME_FOLDER, is_our_code
from devfix.runtime.core.patches import replace


def install() -> None:
    """PyTorch's native warnings name the innermost Python frame, which is now one of ours."""
    module: Any = warnings
    show = module._showwarnmsg

    def show_at_caller(message: warnings.WarningMessage) -> None:
        if message.filename.startswith(RUNTIME_FOLDER):
            for frame, line in traceback.walk_stack(sys._getframe()):
                if not is_our_code(frame.f_code):
                    message.filename, message.lineno = frame.f_code.co_filename, line
                    break
        show(message)

    replace(warnings, _showwarnmsg=show_at_caller)
