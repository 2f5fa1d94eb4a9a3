"""A harmful fix is shown with its harm, and is in no patch and no one-click suggestion."""

import json

import pytest

from devfix.findings.report_file import read_report
from devfix.report.formats import render

PROGRAM = """\
import torch

def clear(array):
    array[0] = 0

x = torch.ones(2).cuda()
values = x.numpy()
if len(x) > 2:
    clear(values)
print(x)
"""


@pytest.fixture(scope="module")
def fixed(new_project):
    project = new_project()
    project.write("main.py", PROGRAM)
    before = project.snapshot()
    run = project.devfix("fix", "--gpus", "1", "--apply", "--unsafe", "--format", "json", "main.py")
    assert project.snapshot() == before
    return project, run


def test_it_is_not_applied_and_names_the_line(fixed):
    _, run = fixed
    [finding] = json.loads(run.stdout)["findings"]
    fix = finding["fix"]
    assert (run.returncode, fix["verified"], fix["verdict"]) == (1, False, "unchecked")
    assert fix["hazard"]["location"]["line"] == 4
    assert "a copy and its original would no longer both change" in fix["unverified_because"]
    assert "only -i writes it" in run.stderr


def test_it_is_no_suggestion(fixed):
    project, run = fixed
    report = read_report(project.write("report.json", run.stdout))
    [result] = json.loads(render("sarif", report))["runs"][0]["results"]
    [diagnostic] = json.loads(render("rdjson", report))["diagnostics"]
    assert "fixes" not in result
    assert not diagnostic.get("suggestions")


def test_it_is_in_no_patch_that_is_planned_from_a_trace(fixed):
    project, _ = fixed
    project.devfix("trace", "--gpus", "1", "-o", "run.trace", "main.py")
    planned = project.devfix("fix", "--trace", "run.trace", "--format", "diff")
    assert (planned.returncode, planned.stdout) == (1, "")


def test_a_file_that_did_not_run_counts_if_it_imports_the_code(project):
    project.write("scale.py", "import torch\ndef scale(x, by):\n    return x * by\n")
    project.write(
        "main.py", "import torch\nfrom scale import scale\nscale(torch.ones(2).cuda(), torch.ones(2).cpu())\n"
    )
    project.write("sweep.py", "from scale import scale\ndef sweep(x):\n    return scale(x, 0.5)\n")
    project.devfix("fix", "--gpus", "1", "--apply", "main.py")
    assert project.python("-c", "import sweep, torch; sweep.sweep(torch.ones(2))").returncode == 0
    assert project.devfix("run", "--gpus", "1", "main.py").returncode == 0


def test_two_scripts_with_a_device_each_are_no_split_model(project):
    project.write(
        "net.py",
        "import torch\n"
        "def run(model, x):\n"
        "    total = torch.zeros(2)\n"
        "    return model(x).sum() * x + total\n",
    )
    script = """\
import argparse, torch, net
if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--OPTION", default="cuda")
    args = parser.parse_args()
    model = torch.nn.Linear(2, 2).to(args.OPTION)
    net.run(model, torch.ones(2, device=args.OPTION))
"""
    project.write("train.py", script.replace("OPTION", "device"))
    project.write("evaluate.py", script.replace("OPTION", "card"))
    run = project.devfix("fix", "--gpus", "1", "--format", "diff", "train.py")
    assert "+    total = torch.zeros(2, device=x.device)" in run.stdout


@pytest.mark.parametrize(
    ("rows", "edit"),
    [
        ("torch.arange(2)", "+keep = torch.ones(2, device=rows.device) > 0"),
        ("torch.arange(2).cuda()", "+    return keep.to(rows.device)[rows]"),
    ],
    ids=["works on the CPU", "has the same bug"],
)
def test_a_caller_that_did_not_run_is_served_only_if_it_needs_the_fix(project, rows, edit):
    project.write("pick.py", "def pick(keep, rows):\n    return keep[rows]\n")
    imports = "import torch\nfrom pick import pick\n"
    project.write("data.py", f"{imports}def load():\n    return pick(torch.ones(2) > 0, {rows})\n")
    project.write(
        "main.py", f"{imports}rows = torch.arange(2).cuda()\nkeep = torch.ones(2) > 0\npick(keep, rows)\n"
    )
    assert edit in project.devfix("fix", "--gpus", "1", "--format", "diff", "main.py").stdout.splitlines()
