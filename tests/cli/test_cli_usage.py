"""All that the command line does without running a torch program."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer.main

from devfix.cli.app import app, main
from devfix.common.version import __version__
from devfix.config import KEYS
from devfix.plan import catalog
from devfix.review.session import FIX_KEYS
from devfix.trace.files import write_trace
from devfix.trace.model import Trace
from devfix.trace.records import Outcome

MANUAL = (Path(__file__).parents[2] / "docs" / "command-line.md").read_text(encoding="utf-8")
COMMANDS = typer.main.get_command(app).commands


@pytest.fixture
def devfix(project, monkeypatch, capfd):
    """The command line in this process, which spares starting one."""

    def run(*arguments):
        monkeypatch.chdir(project.root)
        monkeypatch.setattr(sys, "argv", ["devfix", *arguments])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # typer replaces it.
        with pytest.raises(SystemExit) as end:
            main()
        return subprocess.CompletedProcess(arguments, end.value.code, *capfd.readouterr())

    return run


def parsed(command, line):
    return COMMANDS[command].make_context(command, line.split()).params


@pytest.mark.parametrize(
    ("line", "program", "gpus", "apply"),
    [
        ("train.py --apply --gpus 3 -h", "train.py --apply --gpus 3 -h", None, False),
        ("--gpus 2 --apply train.py -- -m x --", "train.py -- -m x --", 2, True),
        ("--gpus=2 -m pytest -m slow -i", "-m pytest -m slow -i", 2, False),
        ("--apply -- torchrun --gpus 2 -- x", "-- torchrun --gpus 2 -- x", None, True),
        ("--trace a.py --python -m --gpus 1 b.py", "b.py", 1, False),
    ],
)
def test_everything_from_the_program_on_is_the_programs(line, program, gpus, apply):
    values = parsed("fix", line)
    assert (list(values["program"]), values["gpus"], values["apply"]) == (program.split(), gpus, apply)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("fix", "name a program"),
        ("run --gpus 2", "name a program"),
        ("fix missing.py", "cannot find the program missing.py"),
        ("fix -i main.py", "-i needs a terminal"),
        ("fix -i --apply main.py", "-i does not go with --apply"),
        ("fix --select bare-cude main.py", "the nearest is `bare-cuda`"),
        ("fix --patch nowhere/fix.patch main.py", "cannot write nowhere/fix.patch: No such file"),
        ("fix --patch . main.py", "cannot write .: Is a directory"),
        ("fix --patch main.py main.py", "main.py looks like a program"),
        ("fix --patch --apply main.py", "--patch needs the name of a file"),
        ("fix --trace whole.trace --patch whole.trace", "also an input"),
        ("fix --patch new.patch --trace cut.trace", "cut off"),
        ("fix --trace newer.trace", "upgrade devfix"),
        ("fix --trace main.py", "not a devfix trace"),
        ("trace -o nowhere/run.trace main.py", "cannot write nowhere/run.trace"),
        ("explain main.py --trace whole.trace", "expected FILE:LINE"),
        ("explain main.py:1 --trace whole.trace", "no tensor code in main.py"),
        ("rules discard-to", "the nearest is `discarded-to`"),
    ],
)
def test_bad_input_gets_one_line_and_status_2_before_anything_runs(project, devfix, line, message):
    project.write("main.py", "print('it ran')")
    write_trace(project.root / "whole.trace", Trace([Outcome(0)]))
    whole = project.read("whole.trace")
    project.write("cut.trace", whole[:-20])
    project.write("newer.trace", whole.replace('"version":1', '"version":99'))
    before = project.snapshot()
    result = devfix(*line.split())
    assert (result.returncode, result.stdout) == (2, "")
    [said] = result.stderr.splitlines()
    assert said.startswith("devfix: error: ")
    assert message in said
    assert project.snapshot() == before


@pytest.mark.parametrize("line", ["fix --aply main.py", "fix --format xml main.py", "trace main.py", "mend"])
def test_bad_usage_gives_status_2(devfix, line):
    result = devfix(*line.split())
    assert (result.returncode, result.stdout) == (2, "")
    assert "Usage: devfix" in result.stderr


@pytest.mark.parametrize(
    ("raised", "status", "last_line"),
    [
        ("KeyError", 2, "a fault in devfix"),
        ("EOFError", 2, "a fault in devfix"),
        ("KeyboardInterrupt", 3, "devfix: interrupted"),
    ],
)
def test_an_unexpected_end_is_not_blamed_on_the_program(project, raised, status, last_line):
    script = (
        f"import devfix.config, devfix.cli\ndef fail(cwd): raise {raised}\n"
        "devfix.config.find_root = fail\ndevfix.cli.main()"
    )
    result = project.python("-c", script, "run", "main.py")
    assert result.returncode == status
    assert last_line in result.stderr.splitlines()[-1]
    assert ("Traceback" in result.stderr) == (status == 2)


def test_starting_imports_nothing_heavy(project):
    script = (
        "import sys; sys.modules.update(torch=None, libcst=None, rich=None, httpx=None)\n"
        "from devfix.pipeline import Fixer, record\n"
        "import devfix.config, devfix.report.progress, devfix.review.selection, devfix.cli; devfix.cli.main()"
    )
    assert project.python("-c", script, "--version").stdout == f"devfix {__version__}\n"
    assert "github" in project.python("-c", script, "suggest", "--help").stdout


def test_a_closed_pipe_is_quiet():
    reader, writer = os.pipe()
    os.close(reader)
    with open(writer, "wb") as closed:
        command = [sys.executable, "-m", "devfix", "rules"]
        result = subprocess.run(command, stdout=closed, stderr=subprocess.PIPE)
        assert (result.returncode, result.stderr) == (0, b"")
        assert subprocess.run([*command, "nonsense"], stderr=closed).returncode == 2


@pytest.mark.parametrize(
    ("line", "status", "said"),
    [
        ("rules >&-", 0, ""),
        ("rules nonsense 2>&-", 2, ""),
        ("rules 1</dev/null", 2, "devfix: error: cannot write the report: Bad file descriptor\n"),
    ],
)
def test_a_stream_that_cannot_be_written_is_no_fault(line, status, said):
    result = subprocess.run(
        ["sh", "-c", f'"$0" -m devfix {line}', sys.executable], capture_output=True, text=True
    )
    assert (result.returncode, result.stdout, result.stderr) == (status, "", said)


def test_rules_are_listed_and_shown_with_an_example(devfix):
    listed = [line.split()[0] for line in devfix("rules").stdout.splitlines()]
    assert listed == [rule.name for rule in catalog.rules()]
    shown = devfix("rules", "discarded-to").stdout
    assert re.search(r"^-.*\.to\(.*\n\+.* = .*\.to\(", shown, re.MULTILINE)


def test_the_manual_names_every_command_flag_and_key():
    sections = dict(re.findall(r"^## devfix (\w+)\n(.*?)(?=^## )", MANUAL, re.MULTILINE | re.DOTALL))
    for name, command in COMMANDS.items():
        assert f"`devfix {name}" in MANUAL
        for flag in (flag for parameter in command.params for flag in parameter.opts if flag[0] == "-"):
            assert re.search(rf"`{flag}[` ]", sections[name]), f"devfix {name} {flag}"
    for key in *KEYS, *FIX_KEYS:
        assert re.search(rf"^\|[^|]*`{key}`", MANUAL, re.MULTILINE), key


def test_the_manual_names_no_flag_that_does_not_exist():
    flags = {flag for command in COMMANDS.values() for parameter in command.params for flag in parameter.opts}
    assert set(re.findall(r"`(--[a-z-]+)", MANUAL)) <= {*flags, "--help"}
