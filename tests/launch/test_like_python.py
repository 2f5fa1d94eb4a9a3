"""A program cannot tell from how it is started, or how it ends, that it is under devfix."""

import contextlib
import os
import sys
import zipfile
from pathlib import Path

import pytest

from devfix.trace.records import Crash

PROBE = (Path(__file__).parent / "programs" / "probe.py").read_bytes()
PROGRAMS = [
    ["sub/probe.py", "-x", "é"],
    ["./link.py"],
    ["-m", "sub.probe", "exit"],
    ["app"],
    ["app.zip", "a b"],
]


@pytest.fixture
def probes(project):
    (project.root / "link.py").symlink_to(project.write("sub/probe.py", PROBE))
    project.write("app/__main__.py", PROBE)
    with zipfile.ZipFile(project.root / "app.zip", "w") as archive:
        archive.writestr("__main__.py", PROBE)
    return project


@contextlib.contextmanager
def piped_stdin(content, close=True):
    reader, writer = os.pipe()
    os.write(writer, content)
    saved = os.dup(0)
    os.dup2(reader, 0)
    if close:
        os.close(writer)
    try:
        yield
    finally:
        os.dup2(saved, 0)
        for descriptor in (saved, reader, *([] if close else [writer])):
            os.close(descriptor)


@pytest.mark.parametrize("program", PROGRAMS, ids=" ".join)
def test_run_is_python(probes, program):
    call = "import sys, pathlib; from devfix.launch import *; here = pathlib.Path.cwd(); "
    call += "sys.exit(run_plain(Workload.parse(sys.argv[1:], Options(here, here))))"
    plain = probes.python(*program, stdin="piped\r\n")
    ours = probes.python("-c", call, *program, stdin="piped\r\n")
    assert (ours.stdout, ours.stderr, ours.returncode) == (plain.stdout, plain.stderr, plain.returncode)


@pytest.mark.parametrize("program", PROGRAMS[1:3], ids=" ".join)
def test_every_kind_of_traced_run_is_python(probes, program, capsys):
    plain = probes.python(*program, stdin="piped\r\n")
    with piped_stdin(b"piped\r\n"), probes.launcher(*program) as launcher:
        for options in ({}, {"patched": {"sub/probe.py": PROBE + b"# patched\n"}}, {"fast_forward": True}):
            trace = launcher.run(**options)
            assert capsys.readouterr() == ("", plain.stdout + plain.stderr)
            assert trace.status == plain.returncode
            assert len(trace.all(Crash)) == (plain.returncode == 1)


def test_a_pipe_that_never_closes_is_replayed_and_its_rest_is_left(project, capsys):
    with (
        piped_stdin(b"first\nsecond\n", close=False),
        project.launcher("--", sys.executable, "-c", "import os; print(os.read(0, 6))") as launcher,
    ):
        assert launcher.run().succeeded
        assert launcher.run().succeeded
        if sys.platform == "linux":
            assert os.read(0, 100) == b"second\n"
    assert capsys.readouterr().err == "b'first\\n'\n" * 2


def test_typed_input_is_replayed(project):
    pexpect = pytest.importorskip("pexpect")
    project.write("main.py", "import sys; print('got', input('name? '), sys.stdin.isatty())")
    driver = """if True:
        import pathlib, sys
        from devfix.launch import Launcher, Options, RunSpec, Workload
        here = pathlib.Path.cwd()
        workload = Workload.parse(["--", sys.executable, "main.py"], Options(here, here))
        with Launcher(workload) as launcher:
            print("statuses", launcher.run(RunSpec()).status, launcher.run(RunSpec()).status)
    """
    with pexpect.spawn(sys.executable, ["-c", driver], cwd=project.root, timeout=60) as terminal:
        terminal.expect_exact("name? ")
        terminal.sendline("ada")
        for expected in ("got ada True", "got ada True", "statuses 0 0", pexpect.EOF):
            terminal.expect_exact(expected)


def test_quiet_drops_the_output(project, capsys):
    with project.launcher("--", "sh", "-c", "echo out; echo error >&2; exit 3") as launcher:
        assert launcher.run(quiet=True).status == 3
    assert capsys.readouterr() == ("", "")


def test_forge_tokens_are_withheld_and_trackers_are_off(project, monkeypatch, capsys):
    secret = "s3cret-0123456789abcdef"
    names = "GITHUB_TOKEN GH_TOKEN GITLAB_TOKEN CI_JOB_TOKEN DEVFIX_GITLAB_TOKEN ACTIONS_RUNTIME_TOKEN"
    for name in names.split():
        monkeypatch.setenv(name, secret)
    monkeypatch.setenv("CI_REPOSITORY_URL", f"https://ci:{secret}@example.com/a.git")
    monkeypatch.setenv("HF_TOKEN", "needed-for-downloads")
    monkeypatch.setenv("WANDB_MODE", "online")
    assert project.trace("--", "env").succeeded
    seen = capsys.readouterr().err
    assert secret not in seen
    assert {"HF_TOKEN=needed-for-downloads", "WANDB_MODE=disabled", "MPLBACKEND=Agg"} <= set(
        seen.splitlines()
    )
