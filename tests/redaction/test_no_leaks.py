"""Real runs whose traces and reports must hold no secret and no data. Every secret here is made up."""

import json

import pytest

from devfix.findings.model import Finding, Fix, Location, Report, Run
from devfix.findings.report_file import read_report
from devfix.report.formats import render
from devfix.source.text import Edit, Source
from devfix.trace.files import read_trace
from devfix.trace.records import Crash, Mismatch, Outcome, Scope

TOKEN = "hf_" + "Fake" * 8

WITH_DATA = """
import types
import torch
from torch import nn

names = open("names.txt").read().split()
features = {name: torch.ones(2, device="cuda") for name in names}
offsets = {name: torch.ones(2) for name in names}
row = types.SimpleNamespace(**features)
scales = nn.ParameterDict({name: torch.ones(2) for name in names})

def step(batch):
    noise = torch.ones(2)
    return batch["x y"] + noise

step({"x y": torch.ones(2, device="cuda")})
for name in names:
    features[name] + offsets[name]
    features[name] * scales[name]
"""

FAILING = """
import json, os, sys
import multiprocessing as mp
import torch

def from_the_environment():
    raise ValueError("x " * 240 + os.environ.pop("SERVICE_TOKEN"))

def from_the_command():
    raise ValueError(f"{sys.argv[2]} was refused after {sys.argv[4]} tokens")

def from_dotenv():
    raise ValueError(f"{open('.env').read().split('=')[1].strip()} is too old")

def from_settings():
    settings = json.load(open("settings.json"))
    raise ValueError(f"cannot log in with {settings['db']['password']}")

def from_data():
    {}[open("names.txt").read().split()[0]]

def from_code():
    {}["labels"]

def on_a_later_line():
    raise ValueError("bad rows\\n" + open("names.txt").read())

torch.ones(1).cuda()
for name, target in list(globals().items()):
    if name.startswith(("from_", "on_")):
        process = mp.get_context("fork").Process(target=target)
        process.start()
        process.join()
from_dotenv()
"""


@pytest.fixture(scope="module")
def with_data(new_project):
    project = new_project()
    project.write("main.py", WITH_DATA + f"# {TOKEN}\n")
    project.write("names.txt", "JaneRoe JohnDoe")
    return project


@pytest.fixture(scope="module")
def report(with_data):
    return with_data.devfix("fix", "--format", "json", "main.py", "--hub_token", "LeakedOption").stdout


def test_source_text_is_never_altered(with_data, report):
    assert json.loads(report)["sources"]["main.py"]["text"] == with_data.read("main.py")


def test_a_key_in_the_source_still_names_a_device(report):
    fixes = [each["fix"] for each in json.loads(report)["findings"]]
    assert all(fix["verified"] for fix in fixes)
    assert any("x y" in edit["text"] for fix in fixes for edit in fix["edits"])


def test_a_report_holds_no_data_and_no_secret_option(report):
    assert "Jane" not in report and "John" not in report and "_hidden" not in report
    assert "Leaked" not in report


def test_a_trace_holds_no_data(with_data):
    trace = with_data.trace("main.py", gpus=1)
    assert len(trace.all(Mismatch)) >= 3
    assert "Jane" not in str(trace.records) and "John" not in str(trace.records)
    assert "batch['x y']" in {each.expression for scope in trace.all(Scope) for each in scope.bindings}


def test_the_suggested_command_holds_no_secret(project):
    project.write("main.py", "import torch\ntorch.ones(1).cuda()\n")
    words = "main.py", "--password", "Leaked 'one'", "--max_tokens", "128"
    result = project.devfix("fix", "--format", "json", *words, env={"CUDA_VISIBLE_DEVICES": ""})
    assert "main.py --password REDACTED --max_tokens 128" in json.loads(result.stdout)["run"]["needs_gpu"]
    assert "Leaked" not in result.stdout + result.stderr


def test_errors_hold_no_secret_wherever_it_came_from(project):
    project.write("main.py", FAILING)
    project.write("names.txt", "LeakedName")
    project.write(".env", "HUB_API_KEY=LeakedByDotenv\n")
    project.write("settings.json", '{"db": {"password": "LeakedBySettings"}}')
    words = "main.py", "--hub_token", "LeakedOption", "--max_tokens", "128"
    project.devfix("trace", "-o", "run.trace", *words, env={"SERVICE_TOKEN": "LeakedByTheEnvironment"})
    assert "Leak" not in project.read("run.trace")
    trace = read_trace(project.root / "run.trace")
    assert trace.all(Outcome)[0].command == ("main.py", "--hub_token", "REDACTED", "--max_tokens", "128")
    assert {each.error for each in trace.all(Crash)} == {
        "ValueError: " + "x " * 240 + "REDACTED",
        "ValueError: REDACTED was refused after 128 tokens",
        "ValueError: REDACTED is too old",
        "ValueError: cannot log in with REDACTED",
        "KeyError: a key from the program's data",
        "KeyError: 'labels'",
        "ValueError: bad rows",
    }


def test_an_old_trace_is_redacted_when_it_is_reported(project):
    lines = [
        {"format": "devfix-trace", "version": 1},
        {"record": "Notice", "kind": "unsupported", "message": "no https://me:LeakedInUrl@example.com/"},
        {"record": "Crash", "error": "ValueError: LeakedOption is wrong"},
        {"record": "Outcome", "status": 1, "command": ["main.py", "--token", "LeakedOption"]},
        {"end": 3},
    ]
    project.write("old.trace", "".join(json.dumps(line) + "\n" for line in lines))
    result = project.devfix("fix", "--format", "json", "--trace", "old.trace")
    assert "REDACTED is wrong" in result.stdout and "me:REDACTED@example.com" in result.stdout
    assert "Leaked" not in result.stdout + result.stderr


def test_an_old_report_is_redacted_but_for_its_code(tmp_path, monkeypatch):
    monkeypatch.setenv("GITLAB_TOKEN", "LeakedByTheJob")

    def saying(secret, other):
        fix = Fix("Pass it", "safe", (Edit("m.py", 0, 0, f"'{TOKEN}'"),), reason=f"no {secret}")
        finding = Finding("rule", "error", f"no {other}", Location("m.py", 1, 0, 1, 1), fix=fix)
        run = Run(no_verdict=f"fails with {secret}", notices=(f"held back {other}",))
        return Report((finding,), run, {"m.py": Source(f"password = 'LeakedByTheJob', '{TOKEN}'\n")})

    (tmp_path / "old.json").write_text(render("json", saying(TOKEN, "LeakedByTheJob")))
    assert read_report(tmp_path / "old.json") == saying("REDACTED", "REDACTED")
