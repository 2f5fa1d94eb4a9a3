"""Models far larger than memory, through the command line."""

import json
import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

IDIOMS = (Path(__file__).parent / "programs" / "idioms.py").read_text()

EXPERTS = """
import torch
from torch import nn

class Mixture(nn.Module):
    def __init__(self):
        super().__init__()
        self.experts = nn.ModuleList(nn.Linear(2**16, 2**16) for _ in range(12))

    def forward(self, x):
        x = self.experts[0](x)
        return x + torch.zeros(x.shape[1])

model = Mixture().cuda()
output = model(torch.ones(2, 2**16, device="cuda"))
"""


@pytest.fixture(scope="module")
def idioms(new_project):
    project = new_project()
    project.write("idioms.py", IDIOMS)
    project.write("large.pt", b"trained for a week")
    before = project.snapshot()
    result = project.devfix("run", "--gpus", 2, "--gpu-memory", "24GB", "--weightless", "idioms.py")
    return result, project.snapshot() == before


@pytest.mark.parametrize("name", re.findall(r"@check\ndef (\w+)", IDIOMS))
def test_idiom(idioms, name):
    outcomes = dict(line.split(" ", 1) for line in idioms[0].stdout.splitlines())
    assert outcomes.get(name) == "ok", idioms[0].stderr


def test_made_up_weights_never_reach_a_real_file(idioms, project):
    result, is_unchanged = idioms
    assert is_unchanged and result.returncode == 0
    assert "values were made up, and the program's writes were thrown away" in result.stderr
    refused = project.devfix("fix", "--weightless", "--allow-writes", project.write("main.py", ""))
    assert refused.returncode == 2 and "does not go with --allow-writes" in refused.stderr


def test_made_up_weights_reach_no_cache(project, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
    kept = [tmp_path / "torch" / "converted.pt", tmp_path / "hf" / "datasets" / "embedded.pt"]
    for path in kept:
        path.parent.mkdir(parents=True)
        path.write_text("real")
    (new := tmp_path / "hf" / "hub" / "blob").parent.mkdir()
    program = "import sys, torch\n[torch.save(torch.nn.Linear(512, 512).weight, at) for at in sys.argv[1:]]\n"
    result = project.devfix("run", "--weightless", project.write("main.py", program), *kept, new)
    assert result.returncode == 0, result.stderr
    assert [path.read_bytes() for path in kept] == [b"real"] * 2 and not new.exists()


def test_the_report_says_what_was_not_checked(project):
    project.write("main.py", EXPERTS + "assert output.mean() < 0\n")
    project.write("pyproject.toml", "[tool.devfix]\nweightless = true\n")
    result = project.devfix("fix", "--gpus", 1, "--format", "json", "main.py")
    report = json.loads(result.stdout)
    [finding], run = report["findings"], report["run"]
    assert [edit["text"] for edit in finding["fix"]["edits"]] == [", device=x.device"]
    skipped = {
        "name": "same-results",
        "status": "skipped",
        "note": "results not compared, since values were made up",
    }
    assert skipped in finding["fix"]["checks"]
    assert run["made_up"] and run["no_verdict"].endswith("AssertionError (a made-up value may be the cause)")
    assert run["notices"] == [
        "made-up values may be why these modules were never called: Mixture.experts.* (11 of 12)"
    ]
    assert "values made up, so results were not compared" in result.stderr


def test_a_small_model_is_checked_in_full(project):
    project.write("main.py", EXPERTS.replace("2**16", "4"))
    result = project.devfix("fix", "--gpus", 1, "--weightless", "main.py")
    assert "checked: the same results" in result.stdout and "made up" not in result.stdout


def test_without_the_flag_a_weight_that_cannot_be_allocated_names_it(project):
    project.write("main.py", EXPERTS.replace("2**16", "2**24"))
    result = project.devfix("fix", "--gpus", 1, "main.py")
    assert result.returncode == 3 and "try --weightless" in result.stdout
