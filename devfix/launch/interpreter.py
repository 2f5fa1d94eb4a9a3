"""Finds the interpreter that was named, and checks that devfix can enter it."""

import os
import shutil
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

from devfix.common.errors import DevfixError
from devfix.launch.program import Program
from devfix.trace.settings import PROBE_VARIABLE

_PROBE_SECONDS = 60


def find_python(python: str | None, cwd: Path) -> str:
    """Symlinks are kept, since they are how Python finds its virtual environment."""
    if python is None:
        return sys.executable
    path = os.path.join(cwd, os.path.expanduser(python))
    if os.path.isdir(path):
        found = shutil.which(os.path.join(path, "bin", "python"))
    else:
        found = shutil.which(path if os.sep in python else python)
    if found is None:
        raise DevfixError(f"cannot find the interpreter {python}")
    return os.path.abspath(found)


def check_program(program: Program, python: str, cwd: Path, environment: Mapping[str, str]) -> None:
    """Runs no project code. Without this, an interpreter that ignored devfix would run it unprotected."""
    if program.kind == "command":
        name = os.path.join(cwd, program.target) if os.sep in program.target else program.target
        if shutil.which(name, path=environment.get("PATH")) is None:
            problem = "is not executable" if os.path.exists(cwd / name) else "was not found"
            raise DevfixError(f"the command {program.target} {problem}")
        return
    extra = {"module": program.target.partition(".")[0], "notebook": "IPython"}.get(program.kind, "")
    if problem := problem_with(python, f"torch {extra}", cwd, environment):
        raise DevfixError(f"cannot run {program.target} with {python}: {problem}")


def problem_with(python: str, modules: str, cwd: Path, environment: Mapping[str, str]) -> str:
    """Empty if devfix can enter that interpreter, and it has these modules."""
    try:
        probe = subprocess.run(
            [python, "-c", ""],
            cwd=cwd,
            env={**environment, PROBE_VARIABLE: modules},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_PROBE_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"it does not start ({error})"
    _, answered, problem = probe.stdout.rpartition("devfix:")
    if not answered:
        return probe.stderr.strip().rpartition("\n")[2] or "it is not Python, or it ignores PYTHONPATH"
    return problem.strip()
