"""A program that catches an error, or quits at a check, is judged by what that changes."""

import pytest

import devfix
from devfix.source.patching import splice

CORRECT = {
    "retries": """
def scale(a, b):
    return (torch.dropout(a * 2, 0.5, True) + b).relu()
for step in range(3):
    a, b = torch.randn(8).cuda(), torch.randn(8)
    try:
        c = scale(a, b)
    except RuntimeError:
        c = scale(a, b.cuda())
    c.sum()
""",
    "makes_it_again": """
def pad(x):
    try:
        return torch.cat([x, torch.zeros(2)])
    except RuntimeError:
        return torch.cat([x, x.new_zeros(2)])
pad(torch.arange(3.0).cuda()).sum()
""",
    "asks_where_to_go": """
model = torch.nn.Linear(4, 4).cuda()
def run(x):
    return model(x).tanh()
try:
    run(torch.zeros(4))
    device = "cpu"
except RuntimeError:
    device = "cuda"
run(torch.ones(4, device=device))
""",
    "insists": """
try:
    (torch.ones(2).cuda() + torch.ones(2)).sum()
except RuntimeError:
    pass
else:
    raise ValueError("mixed devices were accepted")
""",
}
SWALLOWING = {
    "loses_a_term": """
def penalty(y):
    try:
        return y - torch.ones(2)
    except RuntimeError:
        return y.cpu().cuda() * 0
penalty(torch.full((2,), 3.0).cuda()).sum()
""",
    "picks_the_same_by_another_method": """
def choose(x):
    try:
        return (x.cuda() + torch.ones(3)).exp().argmax()
    except RuntimeError:
        return (5 - (x + 1)).argmin()
choose(torch.arange(3.0))
""",
    "quits": """
try:
    torch.ones(2).cuda() + torch.ones(2)
except RuntimeError:
    raise SystemExit
torch.ones(2).cuda().sum()
""",
}


def fix(project, program, gpus, **options):
    project.write("main.py", "import sys, torch\n" + program)
    return devfix.fix(["main.py"], cwd=project.root, gpus=gpus, **options)


@pytest.fixture(scope="module")
def handlers(new_project):
    project = new_project()
    for name, program in (CORRECT | SWALLOWING).items():
        project.write(f"{name}.py", "import torch\n" + program)
    result = fix(project, "".join(f"import {name}\n" for name in CORRECT | SWALLOWING), 1)
    assert result.no_verdict == ""
    return {each.location.path.removesuffix(".py"): each for each in result.findings}


@pytest.mark.parametrize("name", CORRECT)
def test_a_probe_or_a_fallback_is_a_note(handlers, name):
    assert (handlers[name].rule, handlers[name].fix) == ("handled-mismatch", None)


@pytest.mark.parametrize("name", SWALLOWING)
def test_a_swallowed_mismatch_is_fixed(handlers, name):
    assert (handlers[name].severity, handlers[name].fix.verdict) == ("error", "verified")


def test_a_handler_that_catches_nothing_costs_no_run(project, tmp_path):
    program = f"""
open({str(tmp_path / "runs")!r}, "a").write("x")
try:
    torch.ones(2).cuda() + torch.ones(2)
except KeyError:
    pass
"""
    project.write("main.py", "import torch\n" + program)
    project.devfix("trace", "--gpus", "1", "--allow-writes", "-o", tmp_path / "trace", "main.py")
    assert (tmp_path / "runs").read_text() == "x"


def test_a_loop_that_would_retry_for_ever_is_fixed(project):
    program = """
x, done = torch.ones(2).cuda(), 0
while done < 2:
    try:
        x + torch.ones(2)
        done += 1
    except RuntimeError:
        __import__("time").sleep(0.1)
"""
    result = fix(project, program, 1, timeout=120)
    assert [each.fix.verdict for each in result.findings] == ["verified"]


def test_a_fallback_to_the_cpu_may_leave_out_an_extra(project):
    program = """
def compare(model, x):
    if not torch.cuda.is_available():
        return
    model.cuda()(x.cuda()).sum()
def main():
    try:
        device = (torch.ones(1).cuda() + 1).device
    except Exception:
        device = "cpu"
    model, x = torch.nn.Linear(4, 1).to(device), torch.ones(4, device=device)
    model(x)
    compare(model, x)
sys.exit(main())
"""
    result = fix(project, program, 0)
    assert (list(result.findings), result.no_verdict) == ([], "")


@pytest.mark.parametrize("leave", ["exit()", "return"])
def test_quitting_at_a_gpu_check_is_a_finding(project, leave):
    program = f"""\
def main():
    x = torch.ones(4).abs()
    if not torch.cuda.is_available():
        {leave}
    x.cuda().sum()
main()
"""
    [finding] = fix(project, program, 0).findings
    assert (finding.rule, finding.severity, finding.location.line) == ("missing-gpu", "error", 4)


def test_a_caught_lack_of_a_gpu_is_fixed(project):
    program = """
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
def main():
    torch.ones(4).cuda().sum()
try:
    main()
except Exception as error:
    print(error)
"""
    [finding] = fix(project, program, 0).findings
    assert finding.fix.verdict == "verified"
    assert "torch.ones(4).to(device).sum()" in splice(project.read("main.py"), finding.fix.edits)
