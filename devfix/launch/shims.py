"""Stand-ins, first on PATH, for the commands that a shell would otherwise run out of devfix's reach."""

import shlex
import shutil
import sys
from pathlib import Path

from devfix.launch.environment import prepend
from devfix.trace.settings import ENTRY_FOLDER

_PYTHON_COMMANDS = ("python", "python3", "torchrun", "accelerate", "deepspeed", "pytest")
_FILE_COMMANDS = ("cp", "ln", "mkdir", "mv", "rm", "tee", "touch")

_KEEP_TRACED = """\
#!/bin/sh
case "$PYTHONPATH:" in
{entry}:*) ;;
*) export PYTHONPATH={entry}"${{PYTHONPATH:+:$PYTHONPATH}}" ;;
esac
exec {real} "$@"
"""
_IN_PYTHON = """\
#!/bin/sh
PYTHONPATH={entry} exec {python} -P -m {module} {real} "$@"
"""


def shim_python(folder: Path, environment: dict[str, str]) -> None:
    """So that `PYTHONPATH=. python train.py` in a shell script is still traced."""
    for name in _PYTHON_COMMANDS:
        _shim(folder, name, _KEEP_TRACED, environment)


def shim_file_commands(folder: Path, environment: dict[str, str]) -> None:
    """So that `os.system("mkdir -p out")` makes the folder in the shadow, where the program then saves."""
    for name in _FILE_COMMANDS:
        _shim(folder, name, _IN_PYTHON, environment, module="devfix.runtime.sandbox.files.commands")


def shim_downloaders(folder: Path, environment: dict[str, str]) -> None:
    """So that `os.system("wget URL")` still downloads, although no command may connect."""
    for name in "curl", "wget":
        _shim(folder, name, _IN_PYTHON, environment, module="devfix.runtime.sandbox.network.commands")


def _shim(folder: Path, name: str, template: str, environment: dict[str, str], **words: str) -> None:
    real = shutil.which(name, path=environment.get("PATH"))
    if real is None:
        return
    words |= {"entry": ENTRY_FOLDER, "python": sys.executable, "real": str(Path(real).absolute())}
    if not folder.exists():
        folder.mkdir()
        prepend(environment, "PATH", str(folder))
    (folder / name).write_text(template.format_map({key: shlex.quote(word) for key, word in words.items()}))
    (folder / name).chmod(0o755)
