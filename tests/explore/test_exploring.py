"""One command, and what the program's other runs add to its report."""

import json
import subprocess

import pytest

import devfix
from devfix.common.errors import DevfixError
from devfix.config import load_options
from devfix.runtime.sandbox.kernel import monitor, write_rules

pytestmark = pytest.mark.slow

needs_sealing = pytest.mark.skipif(
    not (write_rules.available() and monitor.available()), reason="this system cannot seal a run"
)

MODEL = """
    import torch
    class Net(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(4, 3)
        def forward(self, x):
            return self.layer(x)
"""
TRAIN = """
    import argparse, os
    import torch
    from model import Net
    parser = argparse.ArgumentParser()
    parser.add_argument("--resume")
    parser.add_argument("--ask", action="store_true")
    parser.add_argument("--size", type=int, default=2)
    parser.add_argument("--api-key")
    args = parser.parse_args()
    y = Net().cuda()(torch.ones(2, 4).cuda())
    if args.resume:
        y = y + torch.load(args.resume)["offset"] * torch.arange(3)
    if args.ask:
        os.remove("model.py")
        y = y * torch.tensor(float(input("scale? ")))
    if args.size % 7 == 0:
        y = y * torch.ones(3)
        y.view(args.size)
    torch.save({"offset": 2}, "last.pt")
"""
EVALUATE = """
    import torch
    from model import Net
    torch.load("last.pt")
    print(Net().cuda()(torch.ones(2, 4).cuda()).detach().numpy())
"""


@needs_sealing
def test_bugs_behind_a_flag_and_in_another_script_are_fixed_and_named(project):
    for name, text in ("model.py", MODEL), ("train.py", TRAIN), ("evaluate.py", EVALUATE):
        project.write(name, text)
    done = project.devfix(
        "fix", "--gpus", "1", "--apply", "train.py", "--api-key", "s3cr3t-value", stdin="3\n"
    )
    said = " ".join(done.stdout.split())
    assert done.returncode == 0, done.stdout + done.stderr
    assert "reached by train.py --api-key REDACTED --resume last.pt" in said
    assert "reached by evaluate.py" in said
    assert "torch.arange(3, device=y.device)" in project.read("train.py")
    assert ".cpu().numpy()" in project.read("evaluate.py")
    assert sorted(project.snapshot()) == ["evaluate.py", "model.py", "train.py"]
    # The run that waited for an answer got none, and that is not the user's problem.
    assert "--ask (did not get to its end)" in said
    assert not any(each in said + done.stderr for each in ("EOFError", "scale?", "s3cr3t"))
    assert "train.py:17" in said.partition("never ran")[2]
    assert (
        "statements of tensor code ran, in 4 runs. To reach the rest, give its arguments with --also" in said
    )


def test_a_run_that_was_asked_for_brings_findings_and_reports_its_failure(project):
    project.write("model.py", MODEL)
    project.write("train.py", TRAIN)
    project.write("pyproject.toml", '[tool.devfix]\nno-explore = true\nalso = ["--size 14"]\n')
    done = project.devfix("fix", "--gpus", "1", "--format", "json", "train.py")
    report = json.loads(done.stdout)
    [finding] = report["findings"]
    assert (finding["command"], finding["location"]["line"]) == ("train.py --size 14", 17)
    assert finding["fix"]["verdict"] == "still-fails"
    assert report["run"]["explored"]["runs"] == [
        {"command": "train.py --size 14", "outcome": "failed", "was_asked": True, "stopped_by": ""}
    ]
    assert "with `train.py --size 14`, the program fails at train.py:18" in report["run"]["no_verdict"]


@needs_sealing
def test_a_cause_that_shows_in_several_runs_is_one_finding_whose_fix_covers_them_all(project):
    project.write(
        "main.py",
        """
        import sys
        import torch
        y = torch.ones(3).cuda()
        weights = torch.arange(3)
        y = y * weights
        if "--add" in sys.argv:
            y = y + weights
            print(weights.numpy())
        """,
    )
    done = project.devfix("fix", "--gpus", "1", "--apply", "main.py")
    said = " ".join(done.stdout.split())
    assert done.returncode == 0, said
    assert said.count("error[") == 1 and "with `main.py --add`, fails" in said
    assert project.read("main.py").count("weights.to(y.device)") == 2


METRIC = """
    import torch
    def error(y, target):
        return (y - torch.as_tensor(target)).abs().sum()
"""
USES_METRIC = """
    import sys
    import torch
    from metric import error
    print(error(torch.ones(3).cuda(), torch.zeros(3)))
    if "--on-host" in sys.argv:
        print(error(torch.ones(3), torch.zeros(3)))
"""
ITS_TEST = """
    import torch
    from metric import error
    def test_a_list():
        assert error(torch.ones(3), [1, 1, 1]) == 0
"""


@needs_sealing
@pytest.mark.parametrize(
    ("new", "refuted_by"),
    [
        ("torch.as_tensor(target).cuda()", "main.py --on-host"),
        ("target.to(y.device)", "-m pytest tests/test_metric.py"),
    ],
)
def test_a_patch_that_mends_one_run_is_refuted_by_another(project, new, refuted_by):
    project.write("metric.py", METRIC)
    project.write("main.py", USES_METRIC)
    if "pytest" in refuted_by:
        project.write("tests/test_metric.py", ITS_TEST)
    patched = project.read("metric.py").replace("torch.as_tensor(target)", new)
    command = ["diff", "-u", "--label", "a/metric.py", "--label", "b/metric.py", "metric.py", "-"]
    diff = subprocess.run(command, cwd=project.root, input=patched, capture_output=True, text=True).stdout
    result = devfix.verify_patch(diff, ["main.py"], cwd=project.root, gpus=1)
    assert result.verdict == "refuted"
    assert result.reason.startswith(f"with `{refuted_by}`, ")
    assert result.checks[-1].name == "other-runs"


@needs_sealing
def test_a_fix_that_changes_what_is_saved_resumes_from_its_own_checkpoint(project):
    project.write(
        "main.py",
        """
        import sys
        import torch
        class Net(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.first = torch.nn.Linear(4, 4)
                self.layers = [torch.nn.Linear(4, 4)]
            def forward(self, x):
                return self.layers[0](self.first(x))
        net = Net().cuda()
        y = net(torch.ones(2, 4).cuda())
        if "--resume" in sys.argv:
            net.load_state_dict(torch.load("last.pt"))
            y = y + torch.ones(4)
        torch.save(net.state_dict(), "last.pt")
        """,
    )
    result = devfix.fix(["main.py"], cwd=project.root, gpus=1, unsafe=True)
    found = [(each.rule, each.command, each.fix.verdict) for each in result.findings]
    assert found == [("plain-container", "", "verified"), ("factory-device", "main.py --resume", "verified")]


def test_where_runs_cannot_be_sealed_none_is_chosen_and_twins_are_still_listed(project):
    actor = """
        import torch
        class Actor(torch.nn.Module):
            def __init__(self):
                super().__init__()
                self.scale = torch.tensor([2.0, {number}])
            def forward(self, {x}):
                {care}
                return {x} * self.scale
    """
    project.write(
        "a.py", actor.format(number=0.5, x="x", care="pass") + "    Actor().cuda()(torch.ones(2).cuda())"
    )
    project.write("copy/b.py", actor.format(number=3, x="state", care="pass"))
    project.write("copy/c.py", actor.format(number=3, x="x", care="self.scale = self.scale.to(x.device)"))
    project.write(
        "copy/d.py", "import torch\nclass D:\n    def f(self):\n        self.scale = torch.tensor([1, 2])\n"
    )
    project.write("b.py", "import a\nprint(a.Actor())")
    # An existing sitecustomize runs in the server, before it looks for Landlock.
    hide = "from devfix.runtime.sandbox.kernel import write_rules\nwrite_rules._landlock_version = lambda: 0"
    site = project.write("../site/sitecustomize.py", hide).parent
    said = " ".join(
        project.devfix("fix", "--gpus", "1", "a.py", env={"PYTHONPATH": str(site)}).stdout.split()
    )
    assert "the same code, not run and not fixed: copy/b.py:5 fix" in said
    assert "Other settings and callers were not tried, since this system cannot" in said
    assert "Also ran" not in said


def test_also_is_split_as_a_shell_would_and_replaces_the_key(project):
    project.write("pyproject.toml", '[tool.devfix]\nalso = ["--a 1"]\n')
    assert load_options(project.root, also=()).also == (("--a", "1"),)
    assert load_options(project.root, also=["--name 'a b'", ""]).also == (("--name", "a b"), ())
    with pytest.raises(DevfixError, match="No closing quotation"):
        load_options(project.root, also=["--name 'a"])


@needs_sealing
def test_a_fix_for_another_run_does_not_replace_one_that_the_main_run_needs(project):
    program = """
        import sys, torch
        class Base:
            def __init__(self, device="cpu"):
                self.device = device
            def start(self):
                return torch.zeros(2, device=self.device)
        class Middle(Base):
            def __init__(self):
                super().__init__()
        class Last(Middle):
            def __init__(self):
                super().__init__()
        def main(device):
            if "--last" in sys.argv:
                made = Last()
            else:
                made = Middle()
            torch.nn.Linear(2, 2).to(device)(made.start())
        main("cuda")
    """
    project.write("main.py", program)
    assert project.devfix("fix", "--gpus", "1", "--also=--last", "--apply", "main.py").returncode == 0
    assert all(f"{name}(device=device)" in project.read("main.py") for name in ("Middle", "Last"))
