"""From a real run to the bytes on the branch."""

import os
import subprocess
import sys

import pytest

from devfix.findings.report_file import read_report

PROGRAM = """\
import torch
from torch import nn

device = torch.device("cuda")


def padding_mask(x):
    mask = torch.ones(x.shape)  # größe
    return x * mask


def describe(x):
    return f"{tuple(x.shape)} on {x.device}"


def add_positions(x):
    positions = torch.arange(x.shape[1])
    return x + positions


model = nn.Linear(4, 4).to(device)
output = add_positions(padding_mask(model(torch.rand(2, 4, device=device))))
print(describe(output))
"""


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    """The report of one run, and the file as `--apply` writes it in another."""
    project = tmp_path_factory.mktemp("project")
    (project / "train.py").write_bytes(PROGRAM.encode())
    fix = [sys.executable, "-m", "devfix", "fix", "--gpus", "1"]
    environment = os.environ | {"OMP_NUM_THREADS": "1"}
    options = {"cwd": project, "env": environment, "stdout": subprocess.PIPE}
    (project / "report.json").write_bytes(
        subprocess.run([*fix, "--format", "json", "train.py"], **options).stdout
    )
    subprocess.run([*fix, "--apply", "train.py"], check=True, **options)
    return read_report(project / "report.json"), (project / "train.py").read_bytes()


@pytest.mark.parametrize(
    ("base", "suggested"),
    [("", [8, 17]), (PROGRAM.replace("torch.arange(x.shape[1])", "0"), [17])],
    ids=["new-file", "one-cause-outside-the-diff"],
)
def test_accepting_what_is_posted_gives_the_bytes_of_apply(forge, suggest, fixed, tmp_path, base, suggested):
    report, applied = fixed
    forge.base["train.py"], forge.files["train.py"] = base, PROGRAM
    suggest(report)
    assert [first for _, first, _, _ in forge.suggestions()] == suggested
    assert forge.accept_everything(tmp_path / "checkout") == {"train.py": applied}
