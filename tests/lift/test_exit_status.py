"""Under `--lift`, status 0 means that the tests ran, and do on a GPU what they do on the CPU."""

import json

import pytest

from devfix.plan.catalog import before_and_after
from devfix.trace.records import SuiteTest

BEFORE, AFTER = before_and_after("""
import torch
from torch import nn

def accuracy(scores):
-    return float(scores.numpy().mean())
+    return float(scores.cpu().numpy().mean())

def to_numpy(x):
-    return x.numpy()
+    return x.cpu().numpy()

def median_on_cpu(x):
    return x.numpy()[1]

class Noise(nn.Module):
    def __init__(self):
        super().__init__()
        self.weight = nn.Parameter(torch.ones(3))
        self.home = self.weight.device

    def forward(self, x):
-        return x + torch.ones(3, device=self.home)
+        return x + torch.ones(3, device=x.device)

class Positions(nn.Module):
    def __init__(self, device="cpu"):
        super().__init__()
        self.device = device

    def forward(self, x):
-        return x + torch.arange(3, device=self.device)
+        return x + torch.arange(3, device=x.device)

def encoder():
    return nn.Sequential(Positions())

class Head(nn.Module):
    def __init__(self, device):
        super().__init__()
        self.device, self.out = device, nn.Linear(3, 3)

    def forward(self, x):
-        return self.out(x.to(self.device))
+        return self.out(x.to(self.out.weight.device))

def band(size, device="cpu"):
    return torch.ones(size, device=device)

def attend(x):
-    return x * band(3)
+    return x * band(3, device=x.device)
""")

DOUBLE = "def double(x):\n    return x * (3 if x.is_cuda else 2)\n\ndef same(x):\n    return x + 0\n"
PASSING = """
import os, unittest, torch, library

class Passing(unittest.TestCase):
    def test_same(self):
        library.same(torch.ones(1))
"""
FAILING_ONCE = """
    def test_by_chance(self):
        if not os.path.exists(os.environ["TEST_MARK"]):
            os.mkdir(os.environ["TEST_MARK"])
            self.fail()
"""


def lifted(project, *words):
    result = project.devfix("fix", "--lift", "--format", "json", *words)
    assert result.stdout, result.stderr
    return json.loads(result.stdout), result.returncode


def test_a_failure_by_chance_keeps_the_status(project, tmp_path, monkeypatch):
    monkeypatch.setenv("TEST_MARK", str(tmp_path / "mark"))
    project.write("library.py", DOUBLE)
    project.write("test_library.py", PASSING + FAILING_ONCE)
    report, status = lifted(project, "--allow-writes", "-m", "unittest")
    [notice] = report["run"]["notices"]
    assert status == 0 and "1 test fails by chance" in notice


def test_a_failure_on_the_gpu_alone_gives_no_verdict(project):
    project.write("library.py", DOUBLE)
    project.write(
        "test_library.py",
        """
        import unittest, torch, library

        class Fixture(unittest.TestCase):
            @classmethod
            def setUpClass(cls):
                assert library.double(torch.ones(1)) == 2

            def test_nothing(self):
                pass

        class InOrder(unittest.TestCase):
            def test_first(self):
                InOrder.result = library.double(torch.ones(1))

            def test_second(self):
                self.assertEqual(self.result, 2)
        """,
    )
    report, status = lifted(project, "-m", "unittest")
    [notice] = report["run"]["notices"]
    assert "2 tests fail only when lifted" in notice and "setUpClass" in notice and "test_second" in notice
    assert status == 3 and report["run"]["no_verdict"].endswith("fails on a GPU, and not on the CPU")


@pytest.mark.parametrize("runner", ["pytest", "unittest"])
def test_a_file_that_does_not_import_gives_no_verdict(project, runner):
    project.write("library.py", DOUBLE)
    project.write("test_fine.py", PASSING)
    project.write("test_broken.py", "import not_installed\n")
    report, status = lifted(project, "-m", runner)
    assert status == 3 and "test_broken" in report["run"]["no_verdict"]


def test_numpy_and_devices_that_no_user_can_set_are_findings(project):
    project.write("library.py", BEFORE)
    project.write(
        "test_library.py",
        """
        import pytest, torch
        from library import *

        @pytest.mark.parametrize("call", [accuracy, to_numpy, median_on_cpu, attend])
        def test_function(call):
            call(torch.ones(3))

        def test_modules():
            x = torch.ones(3)
            for module in (Noise(), encoder(), Head("cpu").to(x.device)):
                module(x)
        """,
    )
    report, status = lifted(project, "--apply", "--unsafe", "-m", "pytest")
    assert (project.read("library.py"), status) == (AFTER, 0)
    [notice] = report["run"]["notices"]
    assert "`median_on_cpu`" in notice


def test_a_plugin_that_runs_the_tests_hides_none(project):
    """It never calls `pytest_runtest_protocol`, and logs only the last of two attempts."""
    project.write(
        "conftest.py",
        """
        from _pytest.runner import runtestprotocol

        def pytest_runtestloop(session):
            for item in session.items:
                runtestprotocol(item, log=False)
                for report in runtestprotocol(item, log=False):
                    item.ihook.pytest_runtest_logreport(report=report)
            return True
        """,
    )
    project.write("library.py", "import torch\n\ndef shift(x):\n    return x + torch.arange(3)\n")
    project.write(
        "test_library.py",
        """
        import torch, library

        def test_tensor():
            library.shift(torch.zeros(3))

        def test_fails_anyway():
            assert False
        """,
    )
    tests = project.trace("-m", "pytest", lift=True).all(SuiteTest)
    assert {each.name for each in tests if each.failed} == {"test_library.py::test_fails_anyway"}
    assert {each.name for each in tests if each.mismatches} == {"test_library.py::test_tensor"}
