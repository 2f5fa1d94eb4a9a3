"""The environment variables that the program gets."""

import json
import os
import re

from devfix.common import plaindata
from devfix.trace.settings import ENTRY_FOLDER, SETTINGS_VARIABLE

_FORGE_TOKEN = re.compile(
    r"(GITHUB|GH|GH_ENTERPRISE|GITHUB_ENTERPRISE|GITLAB|CI_JOB)_TOKEN|(DEVFIX|ACTIONS)_.*TOKEN"
)


def encode(value: object) -> str:
    return json.dumps(plaindata.dump(value))


def entering(python: str | None) -> dict[str, str]:
    """This process's environment, with the way into any Python. A chosen `python` comes first on PATH."""
    environment = dict(os.environ)
    environment.pop(SETTINGS_VARIABLE, None)
    prepend(environment, "PYTHONPATH", ENTRY_FOLDER)
    if python:
        prepend(environment, "PATH", os.path.dirname(python))
    return environment


def recording(environment: dict[str, str]) -> dict[str, str]:
    """For `fix` and `trace`, which may run code from a pull request, and relay its output through a pipe."""
    secrets = {
        value for name, value in environment.items() if _FORGE_TOKEN.fullmatch(name) and len(value) >= 16
    }
    # GitLab repeats the job token under other names, such as CI_REPOSITORY_URL.
    kept = {
        name: value
        for name, value in environment.items()
        if not _FORGE_TOKEN.fullmatch(name) and not any(secret in value for secret in secrets)
    }
    # `plt.show()` would wait for its window to be closed, in every run.
    return kept | {"PYTHONUNBUFFERED": "1", "MPLBACKEND": "Agg"}


def prepend(environment: dict[str, str], name: str, entry: str) -> None:
    environment[name] = os.pathsep.join(filter(None, (entry, environment.get(name))))
