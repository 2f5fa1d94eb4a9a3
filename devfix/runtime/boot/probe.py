"""Says whether this interpreter can run the program."""

import importlib.util
import os
import sys
from typing import NoReturn


def answer(modules: str) -> NoReturn:
    """Print what is wrong, which may be nothing. `modules` are top-level names that must exist."""
    sys.path.insert(0, os.getcwd())
    missing = [name for name in modules.split() if importlib.util.find_spec(name) is None]
    print(f"devfix:it has no module named {missing[0]}" if missing else "devfix:", flush=True)
    os._exit(0)
