"""`devfix fix --portable`, as a user runs it."""

import json
import os
import sys

import pexpect
import pytest

from devfix.config import load_options
from devfix.findings.report_file import read_report
from devfix.pipeline import Fixer
from devfix.report.formats import render
from devfix.review.selection import confirm

pytestmark = pytest.mark.slow

PROGRAM = """
import sys
import time

import torch

if not torch.cuda.is_available():
    sys.exit("no GPU")
start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
start.record()
net = torch.nn.Linear(2, 2).cuda()
x = torch.cuda.FloatTensor(3, 2).normal_()
with torch.autocast("cuda"):
    net(x)
if "--more" in sys.argv:
    import extra

    extra.more(x.cuda())
end.record()
torch.cuda.synchronize()
print(torch.cuda.get_device_name(0), start.elapsed_time(end) >= 0, time.time() > 0)
"""
EXTRA = "import torch\n\ndef more(x):\n    return x + torch.ones(3, 2).cuda()\n"
MOVES = "import torch\n\ntorch.ones(2).cuda()\ntorch.ones(3).cuda()\n"


def test_a_program_is_verified_twice_and_what_did_not_run_is_marked(project):
    project.write("main.py", PROGRAM)
    project.write("extra.py", EXTRA)
    done = project.devfix("fix", "--portable", "--apply", "--format", "json", "main.py")
    assert done.returncode == 0, done.stderr
    extra, main = (each["fix"] for each in json.loads(done.stdout)["findings"])
    assert (extra["verified"], extra["evidence"], len(extra["not_run"])) == (False, "", 1)
    assert (main["verified"], main["places"], [at["line"] for at in main["not_run"]]) == (False, 8, [17])
    assert main["evidence"].endswith("each tensor where it was, and passes with no GPU")
    assert (
        "Places rewritten: 7 verified on 1 virtual GPU, 2 argued from the source and not run." in done.stderr
    )
    assert project.python("main.py", "--more", env={"CUDA_VISIBLE_DEVICES": ""}).stdout == "cpu True True\n"


def test_a_place_that_only_the_run_with_no_gpu_shows_is_listed(project):
    project.write("main.py", MOVES + 'torch.ones(2).to("".join("cuda"))\n')
    done = project.devfix("fix", "--portable", "--gpus", "0", "--apply", "main.py")
    assert done.returncode == 1
    assert "fix (safe, verified up to another failure)" in done.stdout
    assert "warning[needs-cuda]: main.py still needs CUDA in 1 place\n  main.py:5" in done.stdout
    assert project.read("main.py").count(".to(device)") == 2


def test_a_program_without_its_data_is_rewritten_and_gives_no_verdict(project):
    project.write("main.py", 'import torch\nopen("data.csv")\ntorch.ones(2).cuda()\n')
    done = project.devfix("fix", "--portable", "--apply", "main.py")
    assert done.returncode == 3
    assert "fix (safe, not run)" in done.stdout
    assert ".to(device)" in project.read("main.py")


def test_only_the_file_whose_rewrite_moves_a_tensor_is_refuted(project):
    project.write("main.py", MOVES + "import other\n")
    # `--unsafe` takes `device`, though the third line changes it.
    project.write(
        "other.py", 'import torch\ndevice = "cuda"\nglobals().update(device=1)\ntorch.ones(2).cuda()\n'
    )
    before = project.read("other.py")
    done = project.devfix("fix", "--portable", "--gpus", "2", "--unsafe", "--apply", "main.py")
    assert done.returncode == 1
    assert "not verified: the tensors at other.py:4 are no longer where they were" in done.stdout
    assert project.read("other.py") == before
    assert ".cuda()" not in project.read("main.py")


def test_a_name_from_the_trace_is_used_only_if_it_holds_elsewhere(project):
    program = """
        import json
        import sys
        import types

        import torch

        def noise(model, device=None):
            return torch.ones(2).cuda()

        def bias(hardware):
            return torch.ones(3).cuda()

        noise(torch.nn.DataParallel(torch.nn.Linear(2, 2).cuda()), torch.device("cuda"))
        bias(types.SimpleNamespace(**json.loads(sys.argv[1])))
        """
    project.write("main.py", program)
    project.write("more.py", "from main import noise\nnoise(None)\n")
    with Fixer(
        ["main.py", '{"device": "cuda"}'], load_options(project.root, portable=True, unsafe=True)
    ) as fixer:
        [finding] = fixer.report().findings
    assert finding.fix.verdict == "verified"
    assert [each.note for each in finding.steps[:2]] == ["Use `DEVICE`"] * 2


def test_a_mismatch_is_fixed_without_hard_coding_cuda_again(project):
    project.write(
        "main.py", "import torch\n\nCARD = 1\nx = torch.ones(2).cuda(CARD)\nx + torch.ones(2).cuda()\n"
    )
    done = project.devfix("fix", "--portable", "--apply", "main.py")
    assert done.returncode == 0, done.stdout
    assert ".cuda(" not in project.read("main.py")
    assert project.devfix("fix", "--portable").returncode == 0


def test_statuses_with_no_program(project):
    project.write("main.py", MOVES)
    shown = project.devfix("fix", "--portable", "--patch", "all.patch")
    assert (shown.returncode, project.read("main.py")) == (1, MOVES)
    assert shown.stdout.startswith(
        "warning[hard-coded-cuda]: main.py hard-codes CUDA in 2 places\n  fix (safe, not run)"
    )
    assert "verified" not in shown.stdout
    assert project.read("all.patch").startswith("# not run: hard-coded-cuda at main.py:3")
    assert project.devfix("fix", "--portable", "--apply").returncode == 0
    again = project.devfix("fix", "--portable")
    assert (again.returncode, again.stdout) == (0, "No findings in 1 file. No program was run.\n")
    project.write("kernel.py", "import triton\n")
    assert project.devfix("fix", "--portable", "--apply").returncode == 1


def test_formats_say_not_run(project, monkeypatch):
    project.write("main.py", MOVES)
    project.write("old.py", "print 1\n")
    report = read_report(
        project.write("report.json", project.devfix("fix", "--portable", "--format", "json").stdout)
    )
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(project.root / "summary.md"))
    for name in "sarif", "rdjson", "github":
        assert "[not run, safe]" in render(name, report)
    assert ".to(device)" in render("rdjson", report)
    assert "No program was run." in project.read("summary.md")
    assert len(json.loads(render("gitlab", report))) == 2


def test_a_file_is_one_decision(project):
    for name in "abc":
        project.write(f"{name}.py", MOVES)
    command = ["-m", "devfix", "fix", "--portable", "-i"]
    env = os.environ | {"NO_COLOR": "1"}
    with pexpect.spawn(sys.executable, command, cwd=project.root, env=env, encoding="utf-8") as child:
        for number, key in enumerate("yin", 1):
            child.expect_exact(f"({number}/3) Apply this fix")
            child.sendline(key)
        child.expect(pexpect.EOF)
    assert child.exitstatus == 1
    assert project.read("a.py").count(".to(device)") == 2
    assert project.read("b.py") == MOVES.replace("cuda()", "cuda()  # devfix: ignore[hard-coded-cuda]")
    assert project.read("c.py") == MOVES


def test_part_of_the_rewrites_is_verified_again(project):
    project.write("main.py", MOVES + "import other\n")
    project.write("other.py", MOVES)
    with Fixer(["main.py"], load_options(project.root, portable=True)) as fixer:
        report = fixer.report()
        applied = confirm(report, {0: report.findings[0].fix}, fixer.verify)
    assert report.run.passes_when_fixed
    assert ([each.verdict for each in applied.fixes.values()], applied.passes) == (["still-fails"], False)


def test_without_the_option_the_unconditional_placements_that_ran_are_counted(project):
    tested = "if torch.cuda.is_available():\n    torch.ones(2).cuda()\n"
    project.write("main.py", MOVES + tested + "def unused():\n    torch.ones(2).cuda()\n")
    with Fixer(["main.py"], load_options(project.root, gpus=1)) as fixer:
        assert fixer.report().run.hard_coded == 2


@pytest.mark.parametrize("program", ['print("usage")\n', "import torch\n\ntorch.ones(2)\n"])
def test_a_program_that_uses_no_gpu_gives_no_verdict(project, program):
    project.write("main.py", program)
    project.write("other.py", MOVES)
    done = project.devfix("fix", "--portable", "--apply", "main.py")
    assert (done.returncode, project.read("other.py").count(".to(device)")) == (3, 2)


def test_a_program_that_was_made_portable_is_clean(project):
    project.write("main.py", MOVES)
    assert [project.devfix("fix", "--portable", "--apply", "main.py").returncode for _ in range(2)] == [0, 0]
