"""`devfix verify`: a patch that someone else wrote."""

import json
from pathlib import Path

import pytest

import devfix
from devfix.config import load_options
from devfix.findings.report_file import read_report
from devfix.pipeline import Fixer
from devfix.report.applied import exit_status
from devfix.report.summary import summary
from devfix.source.patching import file_patch
from devfix.verify.running.given_patch import GivenPatch

PROGRAM = """\
import torch
first, second = torch.nn.Linear(2, 2).to("cuda:0"), torch.nn.Linear(2, 2).to("cuda:1")
hidden = first(torch.ones(1, 2, device="cuda:0"))
out = second(hidden)
out.sum().backward()
"""
MOVE = ("second(hidden)", 'second(hidden.to("cuda:1"))')


def diff(old, new):
    return file_patch("main.py", PROGRAM.encode(), PROGRAM.replace(old, new).encode())


@pytest.fixture(scope="module")
def check(new_project):
    project = new_project()
    project.write("main.py", PROGRAM)
    with Fixer(["main.py"], load_options(project.root, gpus=2)) as fixer:
        yield lambda patch: fixer.check_patch(GivenPatch(patch, project.root, project.root))


@pytest.mark.parametrize(
    ("old", "new", "status", "words"),
    [
        ('.to("cuda:1")', '.to("cuda:0")', 1, "leaves cuda:1"),
        ("(hidden)", '(hidden.detach().to("cuda:1"))', 1, "loses its gradient"),
        ("(hidden)", '(2 * hidden.to("cuda:1"))', 1, "the result at main.py:4 changes"),
        ("import torch", "import torch  # noqa", 1, "the mismatch at main.py:4 remains. 1 finding remains."),
        ("(hidden)", "(hidden", 1, "does not parse"),
        ("out = second(hidden)\nout.sum().backward()\n", "", 3, "main.py:4 did not run again"),
    ],
)
def test_a_wrong_patch_does_not_hold(check, old, new, status, words):
    report = check(diff(old, new))
    assert exit_status(report, None) == status
    assert words in summary(report)[-1]


def test_a_right_one_holds_from_standard_input_and_no_file_changes(project):
    project.write("main.py", PROGRAM)
    before = project.snapshot()
    done = project.devfix(
        "verify", "--gpus", "2", "-", "--format", "json", "main.py", stdin=diff(*MOVE).decode()
    )
    assert (done.returncode, project.snapshot()) == (0, before)
    assert "The patch holds in the code that ran on 2 virtual GPUs." in done.stderr
    patch = json.loads(done.stdout)["patch"]
    assert (patch["verdict"], patch["files"], len(patch["ended"])) == ("verified", ["main.py"], 1)
    assert {"gradients", "layout", "same-results"} <= {
        each["name"] for each in patch["checks"] if each["status"] == "passed"
    }
    assert read_report(project.write("report.json", done.stdout)).patch.verdict == "verified"


def test_files_may_be_renamed_and_added_and_a_bug_that_is_left_remains(project):
    project.write("ops.py", "import torch\ndef shift(x):\n    return x + torch.ones(2)\n")
    project.write(
        "main.py",
        "import os, torch\nfrom ops import shift\nx = torch.ones(2).cuda()\nshift(x)\nx * torch.zeros(2)\n",
    )
    patch = """\
diff --git a/ops.py b/lib/ops.py
rename from ops.py
rename to lib/ops.py
--- a/ops.py
+++ b/lib/ops.py
@@ -2,2 +2,3 @@
+from lib.make import ones_for
 def shift(x):
-    return x + torch.ones(2)
+    return x + ones_for(x)
--- /dev/null
+++ b/lib/make.py
@@ -0,0 +1,2 @@
+def ones_for(x):
+    return x.new_ones(2)
--- a/main.py
+++ b/main.py
@@ -2 +2,2 @@
-from ops import shift
+from lib.ops import shift
+assert "ops.py" not in os.listdir()
"""
    before = project.snapshot()
    result = devfix.verify_patch(patch, ["main.py"], cwd=project.root, gpus=1)
    assert (result.verdict, result.holds, project.snapshot()) == ("verified", False, before), result.reason
    assert [(each.location.path, each.location.line, each.fix) for each in result.findings] == [
        ("main.py", 5, None)
    ]


@pytest.mark.parametrize(
    ("patch", "cause"), [("main.py", "looks like a program"), ("no.diff", "cannot read")]
)
def test_a_missing_patch_is_named(patch, cause):
    with pytest.raises(devfix.DevfixError, match=cause):
        devfix.verify_patch(Path(patch), ["main.py"])
