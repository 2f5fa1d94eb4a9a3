"""Ctrl-C ends a lifted search in whichever of its runs it comes."""

import signal

from devfix.config import load_options
from devfix.launch import Launcher
from devfix.pipeline import Fixer

LIBRARY = "import torch\n\ndef shift(x):\n    return x + torch.ones(2)\n"
TESTS = """\
import torch
from shifting import shift

def test_shift():
    shift(torch.ones(2))

def test_wrong_anyway():
    assert False
"""


def test_no_run_follows_one_that_was_interrupted(project, monkeypatch):
    """The plain runs that tell a broken test from a flaky one once went on, and gave a verdict."""
    project.write("shifting.py", LIBRARY)
    project.write("tests/test_shifting.py", TESTS)
    traces, run = [], Launcher.run
    is_due = False

    def watched(launcher, spec):
        nonlocal is_due
        is_due = bool(spec.plain and spec.tests)
        traces.append(run(launcher, spec))
        return traces[-1]

    def press_ctrl_c(_):
        nonlocal is_due
        if is_due:
            is_due = False
            signal.raise_signal(signal.SIGINT)

    monkeypatch.setattr(Launcher, "run", watched)
    options = load_options(project.root, gpus=1, lift=True)
    with Fixer(["-m", "pytest", "-q"], options, on_record=press_ctrl_c) as fixer:
        [finding] = fixer.report().findings
    assert [each.stopped for each in traces] == [""] * (len(traces) - 1) + ["interrupt"]
    assert (finding.fix.verdict, finding.fix.unverified_because) == ("unchecked", "the run was interrupted")
