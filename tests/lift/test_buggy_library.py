"""`--lift` finds and fixes a library's bugs from tests, scripts and notebooks that use only the CPU."""

import json

import pytest

from devfix.config import load_options
from devfix.plan.catalog import before_and_after
from devfix.source.suites import is_test_code

pytestmark = pytest.mark.slow

BEFORE, AFTER = before_and_after("""
import torch
from torch import nn

class Shift(nn.Module):
    def __init__(self):
        super().__init__()
-        self.offset = torch.ones(3)
+        self.register_buffer("offset", torch.ones(3), persistent=False)

    def forward(self, x):
        return x + self.offset

def positions(x):
-    return x + torch.arange(3)
+    return x + torch.arange(3, device=x.device)

def log_determinant(x):
-    return torch.zeros(len(x))
+    return torch.zeros(len(x), device=x.device)

def start(model, x):
-    return model(torch.zeros(3))
+    return model(torch.zeros(3, device=x.device))

def double(x):
    return x * 2
""")

SUITE = """
import os, unittest, torch
from library import core

def note(name):
    with open(os.environ["TEST_LOG"], "a") as log:
        print(name, file=log)

class Core(unittest.TestCase):
    def test_a_fails_anyway(self):
        self.assertEqual(core.double(torch.ones(1)).item(), 3)

    def test_by_chance(self):
        core.positions(torch.zeros(3))
        note("chance")
        with open(os.environ["TEST_LOG"]) as log:
            self.assertNotEqual(log.read().count("chance"), 2)

    def test_double(self):
        note("double")
        self.assertEqual(core.double(torch.ones(1)).item(), 2)

    def test_log_determinant(self):
        self.assertEqual(core.log_determinant(torch.ones(2, 3)).numpy().sum(), 0)

    def test_positions(self):
        self.assertEqual(core.positions(torch.zeros(3)).tolist(), [0, 1, 2])

    def test_start(self):
        x = torch.ones(3)
        core.start(lambda state: state + x, x)

    def test_shift(self):
        for size in (1, 2):
            self.assertTrue(torch.equal(core.Shift()(torch.zeros(size, 3)), torch.ones(size, 3)))
"""
EXAMPLE = "import torch\nfrom library import core\nprint(core.positions(torch.zeros(3)).numpy())\n"


@pytest.fixture
def library(project, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_LOG", str(tmp_path / "log"))
    project.write("library/__init__.py", "")
    project.write("library/core.py", BEFORE)
    project.write("library/unused.py", "import torch\n\ndef mask():\n    return torch.ones(2)\n")
    project.write("library/tests/__init__.py", "")
    project.write("library/tests/test_core.py", SUITE)
    return project


def lifted(project, *words):
    result = project.devfix("fix", "--lift", "--allow-writes", "--format", "json", *words)
    assert result.stdout, result.stderr
    return json.loads(result.stdout), result


@pytest.mark.parametrize("runner", [("pytest", "-x"), ("unittest",)], ids=["pytest", "unittest"])
def test_a_suite_with_failing_tests_gets_its_fixes(library, tmp_path, runner):
    report, result = lifted(library, "--apply", "--unsafe", "-m", *runner)
    assert (library.read("library/core.py"), result.returncode) == (AFTER, 0), result.stderr
    assert library.read("library/tests/test_core.py") == SUITE.lstrip()
    reached = [(each["rule"], each["test"].rpartition("test_")[2]) for each in report["findings"]]
    assert reached == [
        ("plain-attribute", "shift"),
        ("factory-device", "by_chance"),
        ("cpu-result", "log_determinant"),
        ("factory-device", "start"),
    ]
    # Any user may call these, and pass a number for `x`.
    assert {each["fix"]["proof"]["status"] for each in report["findings"]} == {"unknown"}
    assert report["run"]["checked"] == {"on_gpu": 5, "on_cpu_only": 1, "never_ran": 1}
    [notice] = report["run"]["notices"]
    assert "1 test fails on the CPU too" in notice and notice.endswith("test_a_fails_anyway")
    # It reaches no edit, so it runs at first, with all the fixes, and on the CPU.
    assert (tmp_path / "log").read_text().count("double") == 3


def test_the_gate_fails_the_tests_that_meet_a_bug(library):
    output = library.python("-m", "pytest", "--devfix-lift", "-k", "not anyway and not chance").stdout
    failed = {
        line.split()[1].rpartition("::")[2] for line in output.splitlines() if line.startswith("FAILED")
    }
    assert failed == {"test_log_determinant", "test_positions", "test_shift", "test_start"}
    assert "`log_determinant` is given tensors on cuda:1, and returns one on the CPU" in output
    assert "placed at library/core.py:13" in output


def test_the_gate_leaves_out_what_is_ignored(library):
    source = BEFORE.replace("len(x))", "len(x))  # devfix: ignore[cpu-result]")
    source = source.replace("torch.arange(3)", "torch.arange(3)  # devfix: ignore[bare-cuda]")
    source = source.replace("torch.ones(3)", "torch.ones(3)  # devfix: ignore")
    library.write("library/core.py", source + "\nfrom library.old import start\n")
    library.write("library/old.py", BEFORE)
    library.write("pyproject.toml", "[tool.devfix]\nexclude = ['library/old.py']\n")
    output = library.python("-m", "pytest", "--devfix-lift", "-k", "not anyway and not chance").stdout
    assert "1 failed, 4 passed" in output and "::test_positions" in output, output


def test_xdist_workers_record_their_tests(library, tmp_path):
    trace = tmp_path / "run.trace"
    library.devfix("trace", "--lift", "-o", trace, "-m", "pytest", "-n", "1", "-k", "log_determinant")
    [finding] = lifted(library, "--trace", trace)[0]["findings"]
    assert finding["rule"] == "cpu-result" and finding["test"].endswith("test_log_determinant")


def test_a_fix_may_not_break_the_cpu_suite_or_change_what_is_saved(project):
    project.write(
        "library.py",
        """
        import torch
        from torch import nn

        class Shift(nn.Module):
            def __init__(self):
                super().__init__()
                self.offset = torch.ones(3)

            def forward(self, x):
                return x + self.offset

        class Stack(nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = [nn.Linear(3, 3)]

            def forward(self, x):
                return self.layers[0](x)

        def strict(x):
            if x.is_cuda:
                raise NotImplementedError("no kernel")
        """,
    )
    project.write(
        "test_library.py",
        """
        import torch, library

        def test_forward():
            library.Stack()(library.Shift()(torch.ones(3)))

        def test_strict():
            library.strict(torch.ones(3))

        def test_attributes():
            assert torch.cuda.is_available() or "offset" in vars(library.Shift())
        """,
    )
    report, _ = lifted(project, "-m", "pytest")
    fixes = {each["fix"]["title"]: each["fix"]["unverified_because"] for each in report["findings"]}
    assert fixes.pop("Move `self.offset` to `x.device`, where that is possible") == ""
    assert list(fixes.values()) == ["it changes the keys in the `state_dict` of `Stack`"]
    assert report["run"]["no_verdict"].endswith("at library.py:22 with NotImplementedError: no kernel")


@pytest.mark.parametrize("program", [("-m", "example"), ("example.ipynb",)], ids=" ".join)
def test_an_example_is_the_caller(library, program):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None, "source": EXAMPLE}
    notebook = {"cells": [cell], "metadata": {}, "nbformat": 4, "nbformat_minor": 4}
    library.write("example.py", EXAMPLE)
    library.write("example.ipynb", json.dumps(notebook))
    [finding] = lifted(library, *program)[0]["findings"]
    assert (finding["location"]["path"], finding["location"]["line"]) == ("library/core.py", 13)
    assert finding["fix"]["verified"]


def test_run_raises_as_on_a_gpu(library):
    library.write("example.py", EXAMPLE)
    result = library.devfix("run", "--lift", "example.py")
    assert result.returncode == 1 and "Expected all tensors to be on the same device" in result.stderr
    assert "devfix/runtime" not in result.stderr


def test_a_suite_that_never_touches_a_gpu_is_told_of_lift(library):
    result = library.devfix("fix", "--allow-writes", "-m", "pytest", "-k", "double")
    assert result.returncode == 3 and "give --lift" in result.stdout


@pytest.mark.parametrize("other", ["--gpus 0", "--portable"])
def test_options_that_do_not_go_with_lifting(project, other):
    result = project.devfix("fix", "--lift", *other.split(), "-m", "pytest")
    assert result.returncode == 2 and f"does not go with {other}" in result.stderr


def test_a_flag_sets_the_key_aside(project):
    project.write("pyproject.toml", "[tool.devfix]\nlift = true\n")
    lifts = [load_options(project.root, **flags).lift for flags in ({}, {"gpus": 0}, {"portable": True})]
    assert lifts == [True, False, False]


@pytest.mark.parametrize(
    ("path", "text", "expected"),
    [
        ("lib/layers/test_time_pool.py", "class Pool: ...", False),
        ("lib/latest.py", "def test(model): ...", False),
        ("lib/contests/model.py", "", False),
        ("lib/flows/planar_test.py", "import unittest\n", True),
        ("lib/testing/shapes.py", "", True),
        ("lib/_test_utils.py", "", True),
        ("conftest.py", "", True),
    ],
)
def test_which_files_are_tests(path, text, expected):
    assert is_test_code(path, text) is expected
