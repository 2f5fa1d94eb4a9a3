"""The work of a search does not grow with the number of bugs, or with the length of the file."""

import libcst
import pytest

import devfix
from devfix.launch import Launcher
from devfix.source.patching import splice

pytestmark = pytest.mark.slow

START = 'import torch\nfrom torch import nn\ndevice = "cuda"\nx = torch.ones(3, device=device)\n'
BUGS = 8


def repeated(template, count=BUGS):
    return "".join(template.format(i=index) for index in range(count))


@pytest.fixture
def fixed(project, monkeypatch):
    """Gives a program's findings, its patched text, and how often it was run on the GPU."""
    runs, run = [], Launcher.run

    def counted(launcher, spec):
        runs.append(spec.gpus)
        return run(launcher, spec)

    def fixed(program):
        project.write("main.py", START + program)
        findings = devfix.fix(["main.py"], cwd=project.root, gpus=1).findings
        edits = [edit for each in findings for edit in each.fix.edits]
        return findings, splice(START + program, edits), runs.count(None)

    monkeypatch.setattr(Launcher, "run", counted)
    return fixed


def verdicts(findings):
    return [each.fix.verdict for each in findings]


def test_one_run_shows_the_follow_ups_of_every_fix(fixed):
    shared = "shared = torch.ones(3)\n" + repeated("t = torch.ones(3) * shared\nx = x + t\n")
    own = repeated("gain{i} = torch.zeros(3)\nt = torch.zeros(3) * gain{i}\nx = x + t\n")
    findings, text, runs = fixed(shared + own)
    assert verdicts(findings) == ["verified"] * (1 + BUGS)
    assert text.count("torch.ones(3, device=device)") == 2 + BUGS
    assert text.count("torch.zeros(3, device=device)") == 2 * BUGS
    assert runs == 3


def test_a_new_buffer_is_known_to_be_the_cause_of_the_mismatch_that_follows(fixed):
    block = """\
class Block{i}(nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 3)
        self.gain{i} = torch.ones(3)
    def forward(self, h):
        gain = self.gain{i} * torch.arange(3)
        return self.linear(h) * gain
x = Block{i}().to(device)(x)
"""
    findings, text, runs = fixed(repeated(block))
    assert verdicts(findings) == ["verified"] * BUGS
    assert text.count("register_buffer") == text.count("torch.arange(3, device=") == BUGS
    assert runs == 3


def test_one_run_refutes_every_fix_that_causes_a_mismatch_and_no_other(fixed):
    read_on_host = repeated("kept{i} = torch.ones(3)\nx = x + kept{i}\nkept{i}.numpy()\n")
    findings, text, runs = fixed(read_on_host + "free = torch.zeros(3)\nx = x + free\n")
    assert verdicts(findings) == ["verified"] * (BUGS + 1)
    assert text.count(".to(x.device)") == BUGS
    assert "free = torch.zeros(3, device=device)" in text
    assert runs <= 6


def test_transfers_of_one_tensor_in_many_calls_are_tried_together(fixed):
    findings, text, runs = fixed(
        "MEAN = torch.ones(3)\n" + repeated("def f{i}(h):\n    return h - MEAN\nf{i}(x)\n")
    )
    assert verdicts(findings) == ["verified"] * BUGS
    assert text.count("MEAN.to(h.device)") == BUGS
    assert runs == 2


def test_one_bad_fix_is_found_by_halving(fixed):
    bad = 'kept = torch.ones(3)\nx = x + kept\nassert "cuda" not in repr(kept)\n'
    findings, text, runs = fixed(repeated("x = x + torch.zeros(3)\n", BUGS - 1) + bad)
    assert verdicts(findings) == ["verified"] * BUGS
    assert text.count("torch.zeros(3, device=x.device)") == BUGS - 1
    assert "x + kept.to(x.device)" in text
    # The original, the batch, three halves that hold, and the three candidates for `kept`.
    assert runs == 8


def test_libcst_sees_little_of_a_long_file(fixed, monkeypatch):
    parsed, parse = [], libcst.parse_module
    monkeypatch.setattr(libcst, "parse_module", lambda text: parsed.append(text) or parse(text))
    functions = repeated("def scale{i}(h, device):\n    return torch.relu(h).to(device)\n", 500)
    methods = repeated("    def scale{i}(self, h):\n        return self.factor.to(h.device)\n", 500)
    settings = repeated("size{i} = max({i}, 3)\n", 1000)
    start = "class Net(nn.Module):\n    def __init__(self):\n        super().__init__()\n"
    start += "        self.shift = torch.ones(3)\n"
    forward = "    def forward(self, h):\n        return h + self.shift\n"
    program = f"{functions}offset = torch.zeros(3)\n{start}{methods}{forward}{methods}{settings}"
    findings, text, _ = fixed(program + "x = Net().to(device)(x) + offset\n")
    assert verdicts(findings) == ["verified"] * 2
    assert "offset = torch.zeros(3, device=device)\n" in text
    assert sum(each.count("\n") for each in parsed) < program.count("\n") / 5
