"""`devfix fix -i`, through a real pseudo-terminal of 80 columns."""

import contextlib
import io
import os
import re
import sys

import pexpect
import pytest
from rich.text import Text

pytestmark = pytest.mark.slow

PROGRAM = """\
import torch

gpu = torch.device("cuda:0")
weight = torch.ones(3, device=gpu)
first = torch.ones(3)
first.to(gpu)
total = weight + first
second = torch.ones(3)
second.to(gpu)
total = weight * second
third = torch.ones(3)
third.to(gpu)
total = torch.cat([weight, third])
"""

SAFE_UNSAFE_AND_UNFIXABLE = """\
import torch
from torch import nn

gpu = torch.device("cuda:0")
first = torch.ones(2)
first.to(gpu)
x = torch.ones(2, device=gpu) + first


class Listed(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = [nn.Linear(2, 2)]

    def forward(self, x):
        return self.layers[0](x)


class Late(nn.Module):
    def forward(self, x):
        return nn.Linear(2, 2)(x)


Listed().to(gpu)(x)
Late().to(gpu)(x)
"""


def with_fixes(*names, text=PROGRAM):
    return re.sub(rf"^({'|'.join(names)})\.to", r"\1 = \1.to", text, flags=re.MULTILINE)


class Terminal:
    def __init__(self, child):
        self.child = child
        child.logfile_read = io.StringIO()

    def wait_for(self, text):
        self.child.expect_exact(text)
        return Text.from_ansi(self.child.before.replace("\r\n", "\n")).plain

    def answer(self, number, key):
        """Returns what was shown before the question."""
        shown = self.wait_for(f"({number}/3) Apply this fix [y,n,e,a,c,i,q,?]? ")
        self.child.sendline(key)
        return shown

    def finish(self):
        closing = self.wait_for(pexpect.EOF)
        self.child.close()
        return self.child.exitstatus, " ".join(closing.split())


@contextlib.contextmanager
def reviewing(project, program=PROGRAM, editor="false"):
    project.write("main.py", program)
    environment = {name: value for name, value in os.environ.items() if name not in ("NO_COLOR", "COLUMNS")}
    with pexpect.spawn(
        sys.executable,
        ["-m", "devfix", "fix", "-i", "main.py"],
        cwd=project.root,
        env=environment | {"TERM": "xterm", "VISUAL": editor},
        dimensions=(24, 80),
        encoding="utf-8",
        timeout=120,
    ) as child:
        yield Terminal(child)


def test_a_accepts_the_rest_and_needs_no_further_run(project):
    with reviewing(project) as terminal:
        shown = terminal.answer(1, "?")
        assert "error[discarded-to]" in shown
        assert "fix (safe, verified)" in shown
        assert "\n-first.to(gpu)\n+first = first.to(gpu)\n" in shown
        assert "e - edit this fix" in terminal.answer(1, "a")
        status, closing = terminal.finish()
    assert status == 0
    assert "Verifying" not in closing
    assert closing.endswith("Applied 3 fixes to 1 file, verified on 1 virtual GPU.")
    assert project.read("main.py") == with_fixes("first", "second", "third")

    screen = terminal.child.logfile_read.getvalue()
    assert "\x1b[1;7;32m" in screen
    assert "\x1b[1;32mApplied" in screen
    assert max(line.cell_len for line in Text.from_ansi(screen.replace("\r\n", "\n")).split()) <= 80


@pytest.mark.parametrize("keys", ["q\n", "\x03", "\x04"], ids=["q", "Ctrl-C", "end of input"])
def test_stopping_keeps_what_was_accepted_and_verifies_it_again(project, keys):
    with reviewing(project) as terminal:
        terminal.answer(1, "n")
        terminal.answer(2, "y")
        terminal.wait_for("(3/3) Apply this fix")
        assert project.read("main.py") == PROGRAM
        terminal.child.send(keys)
        status, closing = terminal.finish()
    assert status == 1
    assert "Verifying 1 fix" in closing
    assert closing.endswith("Applied 1 fix to 1 file, verified on 1 virtual GPU. 2 findings remain.")
    assert project.read("main.py") == with_fixes("second")


def test_edits_candidates_and_ignore_comments(project):
    # The first save does not parse; the second mends it.
    editor = r"perl -pi -e 's/cuda\($/cuda()/ or s/= first.to.gpu./= first.cuda(/'"
    with reviewing(project, editor=editor) as terminal:
        terminal.answer(1, "e")
        assert "does not parse" in terminal.answer(1, "e")
        assert "+first = first.cuda()\n" in terminal.answer(1, "y")
        terminal.answer(2, "c")
        candidate = terminal.answer(2, "y")
        terminal.answer(3, "i")
        status, closing = terminal.finish()
    assert "not verified" in candidate
    [added] = re.findall(r"^\+(.*)", candidate, re.MULTILINE)
    assert added != "second = second.to(gpu)"
    assert "Applied 2 fixes and 1 ignore comment to 1 file, verified" in closing
    assert status == 3
    written = project.read("main.py").splitlines()
    assert {"first = first.cuda()", added, "third.to(gpu)  # devfix: ignore[discarded-to]"} <= set(written)


def test_an_edit_that_fails_verification_is_not_written_unasked(project):
    with reviewing(project, editor="perl -pi -e 's/= first.to.gpu./= first.cpu()/'") as terminal:
        terminal.answer(1, "e")
        terminal.answer(1, "a")
        assert "+first = first.cpu()" in terminal.wait_for("Write it anyway [y,n,q,?]? ")
        terminal.child.sendline("n")
        status, closing = terminal.finish()
    assert status == 1
    assert "Not applied, discarded-to at main.py:6" in closing
    assert "Applied 2 fixes" in closing
    assert project.read("main.py") == with_fixes("second", "third")


def test_a_file_saved_during_the_review_is_not_overwritten(project):
    with reviewing(project) as terminal:
        terminal.answer(1, "y")
        project.write("main.py", PROGRAM + "# newer\n")
        terminal.answer(2, "a")
        status, closing = terminal.finish()
    assert status == 2
    assert "main.py has changed since it was traced" in closing
    assert "Applied" not in closing
    assert project.read("main.py") == PROGRAM + "# newer\n"


def test_a_still_asks_about_an_unsafe_fix(project):
    with reviewing(project, program=SAFE_UNSAFE_AND_UNFIXABLE) as terminal:
        terminal.answer(1, "a")
        assert "fix (unsafe, verified)" in terminal.answer(2, "y")
        status, closing = terminal.finish()
    assert status == 1
    assert "error[layer-in-forward]" in closing
    assert "nn.ModuleList" in project.read("main.py")


def test_a_finding_with_no_fix_can_be_ignored(project):
    with reviewing(project, program=SAFE_UNSAFE_AND_UNFIXABLE) as terminal:
        terminal.answer(1, "n")
        terminal.answer(2, "n")
        assert "choices:" in terminal.wait_for("(3/3) No fix to offer. Go on [n,i,q,?]? ")
        terminal.child.sendline("i")
        status, closing = terminal.finish()
    assert status == 1
    assert closing.endswith("Applied 0 fixes and 1 ignore comment to 1 file. 2 findings remain.")
    commented = "Linear(2, 2)(x)  # devfix: ignore[layer-in-forward]"
    assert project.read("main.py") == SAFE_UNSAFE_AND_UNFIXABLE.replace("Linear(2, 2)(x)", commented)
