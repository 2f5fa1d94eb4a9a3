"""The way into the program's interpreter. This folder is put on PYTHONPATH, and holds nothing else.

Any Python 3 that the program starts will run this file, so it uses no new syntax.
"""

import importlib.util
import os
import sys

HERE = os.path.dirname(os.path.abspath(__file__))
PACKAGE = os.path.dirname(os.path.dirname(os.path.dirname(HERE)))


def load_devfix() -> None:
    """By location, so that nothing installed beside devfix becomes importable."""
    spec = importlib.util.spec_from_file_location("devfix", os.path.join(PACKAGE, "__init__.py"))
    assert spec and spec.loader
    sys.modules["devfix"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules["devfix"])


def enter() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
    if sys.hexversion < 0x030B0000:
        if "DEVFIX_PROBE" in os.environ:
            print("devfix:it is Python " + sys.version.split()[0] + ", and devfix needs 3.11 or later")
            sys.stdout.flush()
            os._exit(0)
        return
    try:
        load_devfix()
        if "DEVFIX_PROBE" in os.environ:
            importlib.import_module("devfix.runtime.boot.probe").answer(os.environ["DEVFIX_PROBE"])
        importlib.import_module("devfix.runtime.boot.startup").start()
    except BaseException:
        # Python would print the error and go on to run the program, with its files unprotected.
        print("devfix: could not enter this Python process", file=sys.stderr)
        sys.excepthook(*sys.exc_info())
        os._exit(2)


enter()
