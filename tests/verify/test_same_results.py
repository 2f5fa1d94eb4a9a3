"""A patched run must compute what the healed run computed, and leave modules where they were."""

import pytest

import devfix
from devfix.config import load_options
from devfix.findings.model import Fix
from devfix.pipeline import Fixer
from devfix.source.text import Edit
from devfix.trace.records import Fingerprint

PROGRAM = """\
import random, time
import numpy as np
import torch
device = "cuda:0" if torch.cuda.is_available() else "cpu"
other = "cuda:1" if torch.cuda.is_available() else "cpu"
head = torch.nn.Linear(4, 2).to(other)
rates, counts = np.ones(4, dtype="float32"), torch.ones(4, device="cpu")
def step(x, counts):
    noise = torch.randn(4) * random.random() + float(np.random.default_rng().random())
    y = torch.nn.functional.dropout(x + noise, 0.2) * scale
    counts += 1
    return head(y.to(head.weight.device))
scale = torch.from_numpy(rates)
for _ in range(4):
    step(torch.ones(4, device=device), counts).sum().backward()
    torch.tensor(time.perf_counter() % 1) * 2
    rates *= 0.5
"""
RIGHT = {"x + noise": "x + noise.to(x.device)", "* scale": "* scale.to(x.device)"}


@pytest.fixture(scope="module")
def verdict_of(new_project):
    project = new_project()
    project.write("main.py", PROGRAM)
    with Fixer(["main.py"], load_options(project.root, gpus=2)) as fixer:
        fixer.report()

        def verdict_of(changes):
            spans = ((PROGRAM.index(old), len(old), new) for old, new in changes.items())
            edits = tuple(Edit("main.py", start, start + length, new) for start, length, new in spans)
            return fixer.verify([Fix("by hand", "safe", edits)]).verdicts[0]

        yield verdict_of


@pytest.mark.parametrize(
    "changes",
    [RIGHT, {"randn(4)": "randn(4, device=x.device)", "* scale": "* scale.to(x.device)"}],
    ids=["a copy", "a draw on another device"],
)
def test_no_seed_dropout_and_the_clock_do_not_stop_a_right_fix(verdict_of, changes):
    verdict = verdict_of(changes)
    assert verdict.status == "verified"
    assert verdict.reason.startswith("the same results at")
    assert verdict.reason.endswith("the same layout, and passes with no GPU")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (
            {"x + noise": RIGHT["x + noise"], "from_numpy(rates)": "from_numpy(rates).to(device)"},
            "the result at main.py:10 changes, by its run number 2",
        ),
        (
            RIGHT | {"    noise =": "    counts = counts.to(x.device)\n    noise ="},
            "the write at main.py:11 changes only a copy",
        ),
        (RIGHT | {"    counts += 1": "    pass"}, "`counts` ends up with other values"),
        (RIGHT | {".to(other)": ".to(device)"}, "the module that is placed at main.py:6 leaves cuda:1"),
        (RIGHT | {"x + noise": "x + noise.cuda()"}, "with no GPU the patched program fails at main.py:10"),
        (RIGHT | {".backward()": ""}, "a parameter loses its gradient at main.py:15"),
    ],
)
def test_a_fix_that_ends_the_crash_and_changes_something_else_is_refuted(verdict_of, changes, reason):
    verdict = verdict_of(changes)
    assert verdict.status == "refuted"
    assert verdict.reason.startswith(reason)


def fix(project, program):
    project.write("main.py", "import torch\n" + program)
    return devfix.fix(["main.py"], cwd=project.root, gpus=1)


def test_a_seed_from_the_clock_leaves_the_results_uncompared_and_says_so(project):
    program = """\
import time
torch.manual_seed(time.time_ns())
def noisy():
    return torch.randn(3).cuda() + torch.rand(3)
noisy()
"""
    [finding] = fix(project, program).findings
    assert finding.fix.verified
    [check] = (each for each in finding.fix.checks if each.name == "same-results")
    assert (check.status, check.note) == ("skipped", "results not compared, since none was repeatable")


def test_a_fix_that_is_meant_to_change_training_is_compared_until_training_starts(project):
    program = """\
class Net(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.fc = torch.nn.Linear(2, 2)
        self.layers = [torch.nn.Linear(2, 2)]
    def forward(self, x):
        return self.layers[0](self.fc(x))
net = Net().cuda()
optimizer = torch.optim.SGD(net.parameters(), lr=0.1)
for _ in range(3):
    net(torch.ones(2).cuda()).sum().backward()
    optimizer.step()
"""
    [finding] = fix(project, program).findings
    assert (finding.rule, finding.fix.verified) == ("plain-container", True)
    assert "until training starts" in finding.fix.evidence


def test_healing_keeps_an_array_and_its_gpu_tensor_in_step(project):
    project.write(
        "main.py",
        """
        import torch
        x = torch.zeros(3).cuda()
        array = x[1:].numpy()
        array[0] = 5
        assert x.tolist() == [0, 5, 0]
        x += 1
        assert array.tolist() == [6, 1]
        x.numpy()[0] = 7
        assert x.sum() == 14
        """,
    )
    assert project.trace("main.py", gpus=1).succeeded


def test_the_same_program_gets_the_same_fingerprints_in_every_process(project):
    project.write(
        "main.py",
        """
        import os, random
        import numpy as np
        import torch
        def draw():
            torch.tensor([random.random(), np.random.rand(), hash("word") % 97]) + torch.rand(3)
        draw()
        if not (child := os.fork()):
            draw()
            os._exit(0)
        os.waitpid(child, 0)
        """,
    )
    with project.launcher("main.py", gpus=1, compare=True) as launcher:
        first, second = (launcher.run().all(Fingerprint) for _ in range(2))
    assert first == second
    assert len({each.worker for each in first}) == len({each.moments for each in first if each.span}) == 2


def test_sorting_takes_its_arguments_as_before_and_keeps_ties_in_order(project):
    project.write(
        "main.py",
        """\
import torch
x = torch.tensor([[1, 2, 2, 0]]).cuda()
assert torch.sort(x, 1, True).indices.tolist() == x.argsort(-1, True).tolist() == [[1, 2, 0, 3]]
assert torch.sort(input=x, dim=1)[1].tolist() == torch.argsort(x, stable=False).tolist() == [[3, 0, 1, 2]]
x + torch.ones(4)
""",
    )
    run = project.devfix("fix", "--gpus", "1", "--apply", "main.py")
    assert run.returncode == 0, run.stderr
