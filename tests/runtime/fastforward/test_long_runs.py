"""`devfix fix` on programs that would train for a long time."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

PROGRAM = Path(__file__).parents[3] / "benchmarks" / "programs" / "five_thousand_epochs.py"


@pytest.fixture
def trained(project):
    project.write("train.py", PROGRAM.read_bytes())
    project.write("model.pt", b"a week of training")
    return project


def test_a_bug_after_5000_epochs_is_fixed_and_the_checkpoint_is_intact(trained):
    before = trained.snapshot()
    result = trained.devfix("fix", "--apply", "train.py")
    assert result.returncode == 0, result.stdout + result.stderr
    assert "Ended 1 loop early" in result.stdout
    fixed = before["train.py"].replace(b"randn(8, 64)", b"randn(8, 64, device=device)")
    assert trained.snapshot() == before | {"train.py": fixed}


def test_the_checkpoint_survives_a_kill_in_mid_run(trained):
    saving = '        torch.save(model.state_dict(), "model.pt")\n'
    trained.write("train.py", trained.read("train.py").replace(saving, saving + '        print("saved")\n'))
    before = trained.snapshot()
    command = [sys.executable, "-m", "devfix", "fix", "train.py"]
    with subprocess.Popen(command, cwd=trained.root, stderr=subprocess.PIPE, start_new_session=True) as fixer:
        assert any(line.strip() == b"saved" for line in fixer.stderr)
        os.killpg(fixer.pid, signal.SIGKILL)
    assert trained.snapshot() == before


def test_a_failure_caused_by_a_cut_is_no_finding(project):
    project.write(
        "train.py",
        """
        import torch
        model, offset, losses = torch.nn.Linear(2, 1).cuda(), torch.ones(2), []
        for step in range(10**7):
            losses.append(model(torch.ones(2).cuda()).item())
            if len(losses) == 9_000_000:
                offset = offset.cuda()
        model(offset)
        print(losses[5_000_000])
        """,
    )
    result = project.devfix("fix", "--format", "json", "train.py")
    assert result.returncode == 3, result.stdout + result.stderr
    assert json.loads(result.stdout)["findings"] == []


def test_a_bug_in_the_last_item_is_fixed_though_another_loop_cannot_jump_to_its_own(project):
    project.write(
        "train.py",
        """
        import time, torch
        model, ones = torch.nn.Linear(2, 2).cuda(), torch.ones(2).cuda()
        model.register_forward_hook(lambda *_: time.sleep(0.01))
        for batch in [{"weight": ones}] * 10**6 + [{}]:
            model(ones) * batch.get("weight", torch.ones(2))
        states = [ones] + [None] * 10**6
        for step in range(10**6):
            states[step + 1] = model(states[step]).detach().tanh()
        hidden = {}
        for step in range(10**6):
            hidden[step] = model(hidden.get(step - 1, torch.zeros(2)) if step else ones).detach().tanh()
        """,
    )
    result = project.devfix("fix", "--apply", "--format", "json", "train.py")
    assert result.returncode == 0, result.stdout + result.stderr
    report = json.loads(result.stdout)
    assert [finding["location"]["line"] for finding in report["findings"]] == [5]
    notes = [cut["note"].partition("iterations")[2] for cut in report["run"]["cuts"]]
    assert notes == [", the last item among them", *["; the rest were not checked"] * 2]
    assert any("train.py:7 was left out" in notice for notice in report["run"]["notices"])
