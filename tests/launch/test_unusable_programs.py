"""A program that cannot start gets one clear message."""

import sys
import venv
from pathlib import Path

import pytest

from devfix.common.errors import DevfixError
from devfix.trace.records import Crash


@pytest.mark.parametrize(
    ("program", "message"),
    [
        ([], "no program to run"),
        (["--"], "no program to run"),
        (["-m"], "needs the name of a module"),
        (["-m", ".relative"], "not the full name"),
        (["-m", "absent.train"], "no module named absent"),
        (["absent.py"], "cannot find the program absent.py$"),
        ([Path("absent.py"), 2], "cannot find the program absent.py$"),
        (["torchrun", "main.py"], "write `-- torchrun"),
        (["-u", "main.py"], "-- python -u"),
        (["folder"], "no __main__.py"),
        (["folder/job.sh"], "-- bash folder/job.sh"),
        (["--", "folder/job.sh"], "not executable"),
        (["--", "no-such-command"], "was not found"),
    ],
)
def test_bad_programs(project, program, message):
    project.write("folder/job.sh", "true")
    with pytest.raises(DevfixError, match=message):
        project.trace(*program)


def test_a_missing_interpreter(project):
    project.write("main.py", "")
    with pytest.raises(DevfixError, match="cannot find the interpreter env/python"):
        project.trace("main.py", python="env/python")


def test_an_interpreter_without_torch(project, tmp_path):
    project.write("main.py", "import torch")
    venv.create(tmp_path / "bare", symlinks=True)
    with pytest.raises(DevfixError, match="no module named torch"):
        project.trace("main.py", python=str(tmp_path / "bare"))


def test_an_interpreter_that_would_ignore_devfix_never_gets_the_program(project):
    project.write("main.py", "open('harm', 'w')")
    project.write("isolated", f'#!/bin/sh\nexec {sys.executable} -I "$@"').chmod(0o755)
    with pytest.raises(DevfixError, match="ignores PYTHONPATH"):
        project.trace("main.py", python="./isolated")
    assert not (project.root / "harm").exists()


def test_a_syntax_error_is_shown_as_python_shows_it(project, capsys):
    project.write("main.py", "import torch\nx = = 1\n")
    expected = project.python("main.py").stderr
    with project.launcher("--", sys.executable, "main.py") as launcher:
        for fast_forward in (False, True):
            [crash] = launcher.run(fast_forward=fast_forward).all(Crash)
            assert crash.error == "SyntaxError: invalid syntax (main.py, line 2)"
            assert capsys.readouterr().err == expected
