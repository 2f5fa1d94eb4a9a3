"""Which places a trace shows to have run."""

import ast

import pytest

from devfix.analysis.cuda.uses import uses_in
from devfix.analysis.programs import Project
from devfix.analysis.workspace import Workspace
from devfix.fixes.portable.coverage import Coverage
from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import Outcome, Span, Visit

WAIT = "torch.cuda.synchronize()"
FINISH = "def finish():\n    leave()\ndef leave():\n    sys.exit(0)\n"
# The trace has each call of `seen`.
CASES = {
    "in a call that ran": ("seen(x.cuda())\n", True),
    "a move that the trace lacks": ("seen()\nx.cuda()\n", False),
    "a factory that the trace lacks": ('seen()\ntorch.ones(2, device="cuda")\n', False),
    "a legacy type that the trace lacks": ("seen()\ntorch.cuda.FloatTensor(2)\n", False),
    "a move on the line of its test": ("if seen(): y = x.cuda()\n", False),
    "a command on the line of its test": (f"if seen(): {WAIT}\n", False),
    "a command before a call": (f"{WAIT}\nseen()\n", True),
    "a command after a call": (f"seen()\nprint(1)\n{WAIT}\n", True),
    "after a function that exits": (f"{FINISH}seen()\nfinish()\n{WAIT}\n", False),
    "on the line of one": (f"{FINISH}seen(); finish(); {WAIT}\n", False),
    "after a parser that gives up": (f"seen()\nparser.error('no')\n{WAIT}\n", False),
}


@pytest.mark.parametrize("what", CASES)
def test_ran(what):
    body, has_run = CASES[what]
    text = "import torch\n" + body
    calls = (each for each in ast.walk(ast.parse(text)) if isinstance(each, ast.Call))
    spans = (
        Span("main.py", each.lineno, each.col_offset, each.end_lineno, each.end_col_offset)
        for each in calls
        if ast.unparse(each.func) == "seen"
    )
    trace = Trace([*(Visit(each, "cuda:0") for each in spans), Outcome(0)])
    project = Project(Workspace({"main.py": Source(text)}), trace, ["main.py"])
    [use] = uses_in(project, "main.py")
    assert Coverage(project, trace).ran(use.node) == has_run
