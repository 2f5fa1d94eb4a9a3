"""Which fix is taken and written, with and without --unsafe, and where the program still fails."""

import json
from dataclasses import replace

import pytest

import devfix
from devfix.findings.model import Finding, Fix, Location, Proof
from devfix.plan.problems import safe_first

HERE = Location("main.py", 1, 0, 1, 1)


def candidate(kind):
    proof = Proof(kind if kind in ("unknown", "harmful") else "proved", "a reason")
    fix = Fix(kind, "unsafe" if kind == "trains" else "safe", (), proof=proof)
    return Finding("rule", "error", kind, HERE, fix=None if kind == "explanation" else fix)


@pytest.mark.parametrize(
    ("by_merit", "taken"),
    [
        ("unknown proved harmful", "proved"),
        ("unknown trains proved", "proved"),
        ("unknown harmful", "unknown"),
        ("trains proved", "trains"),
        ("unknown explanation proved", "unknown"),
        ("explanation proved", "explanation"),
    ],
)
def test_without_unsafe_the_best_proved_candidate_is_taken(by_merit, taken):
    ordered = [each.message for each in safe_first([candidate(each) for each in by_merit.split()])]
    assert (ordered[0], sorted(ordered)) == (taken, sorted(by_merit.split()))


@pytest.mark.parametrize(
    ("kind", "safety", "with_unsafe"),
    [
        ("proved", "safe", True),
        ("trains", "unsafe", True),
        ("unknown", "unsafe", True),
        ("harmful", "unsafe", False),
    ],
)
def test_safe_means_proved(kind, safety, with_unsafe):
    fix = replace(candidate(kind).fix, verdict="verified")
    assert fix.safety == safety
    assert (fix.is_allowed(unsafe=False), fix.is_allowed(unsafe=True)) == (safety == "safe", with_unsafe)


def test_a_patch_holds_only_safe_fixes_and_they_are_checked_without_the_others(project):
    project.write(
        "main.py",
        """
        import torch

        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.layers = [torch.nn.Linear(2, 2)]

        x = torch.ones(2).cuda()
        x + torch.ones(2)
        net = Net().cuda()
        net.layers[0](x)
        next(net.parameters())
        x * torch.zeros(2)
        """,
    )
    done = project.devfix("fix", "--gpus", "1", "--patch", "p.diff", "--format", "json", "main.py")
    listed, early, late = (each["fix"] for each in json.loads(done.stdout)["findings"])
    assert [(each["safety"], each["verified"]) for each in (listed, early)] == [
        ("unsafe", True),
        ("safe", True),
    ]
    assert late["unverified_because"].startswith(
        "without the fixes that are not written, the line at main.py:13"
    )
    assert [line for line in project.read("p.diff").splitlines() if line.startswith("-x")] == [
        "-x + torch.ones(2)"
    ]
    assert project.read("p.diff").count("\n+") == 2  # the header, and one line
    checks = {each["name"]: each["status"] for each in early["checks"]}
    assert (checks["mismatch-gone"], checks["same-results"], checks["no-gpu"]) == (
        "passed",
        "passed",
        "skipped",
    )


@pytest.mark.parametrize(
    "program",
    [
        "w = torch.ones(2, requires_grad=True).cuda()\ntotal = numpy.sum([w, w], 0)\ntotal.pow(2)\n",
        "x = torch.ones(2).cuda()\ny = x + torch.ones(2)\non = {str(y.device)}\nassert on == {'cpu'}\n",
    ],
    ids=["the fix brings it about", "healing brings it about too"],
)
def test_a_fix_is_not_written_if_the_failure_that_remains_may_depend_on_it(project, program):
    project.write("main.py", "import numpy, torch\n" + program)
    result = devfix.fix(["main.py"], cwd=project.root, gpus=1, unsafe=True)
    [finding] = result.findings
    assert (finding.fix.verdict, result.patch) == ("unchecked", b"")
    assert finding.fix.unverified_because.startswith("the failure that remains may depend on it")


def test_half_a_fix_is_not_written(project):
    """The transfer for the first mismatch has a proof, and takes the result to one whose fix has none."""
    project.write(
        "main.py",
        """
        import runpy, torch
        layer = torch.nn.Linear(2, 2).cuda(0)
        result = torch.nn.functional.linear(torch.ones(3, 2).cuda(1), layer.weight)
        result - runpy.run_module("wanted")["rows"]
        """,
    )
    project.write("wanted.py", "import torch\nrows = torch.ones(3, 2).cuda(1)\n")
    before = project.snapshot()
    run = project.devfix("fix", "--gpus", "2", "--apply", "main.py")
    assert run.returncode == 1 and "without the fixes that are not written" in run.stdout + run.stderr
    assert project.snapshot() == before
