"""Runs a program's `check_` functions in one process, and prints what became of each."""

import contextlib
import json
import sys
import traceback


def run_checks(namespace):
    outcomes = {}
    for name, check in list(namespace.items()):
        if name.startswith("check_") and (len(sys.argv) == 1 or name in sys.argv):
            try:
                check()
                outcomes[name] = "ok"
            except Exception:
                outcomes[name] = traceback.format_exc()
                print(name, outcomes[name], file=sys.stderr)
    # One write, since ranks share the output.
    sys.stdout.write(json.dumps(outcomes) + "\n")


@contextlib.contextmanager
def raises(kind, text=""):
    try:
        yield
    except kind as error:
        assert text in str(error), error
    else:
        raise AssertionError(f"no {kind}")


def devices(*tensors):
    return [str(tensor.device) for tensor in tensors]
