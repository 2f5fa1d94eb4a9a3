"""Reads `proofs.md`, and asks what the source says of each edit. No program runs."""

import re
from pathlib import Path
from typing import NamedTuple

from devfix.analysis.workspace import Workspace
from devfix.plan.catalog import before_and_after
from devfix.safety.proofs import compare_versions
from devfix.source.text import Edit, Source

PRELUDE = """\
import sys, copy, functools
import numpy as np, torch, torch.nn as nn, torch.nn.functional as F
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
"""


class Case(NamedTuple):
    expected: str
    before: dict[str, str]
    after: dict[str, str]


def _read():
    page = (Path(__file__).parent / "proofs.md").read_text("utf-8")
    for expected, title, diff in re.findall(r"^## (\w+): (.*)\n\n```diff\n((?s:.*?))```", page, re.M):
        parts = ["main.py", *re.split(r"^# (\S+\.(?:py|toml))\n", diff, flags=re.M)]
        texts = {name: before_and_after(text) for name, text in zip(parts[::2], parts[1::2], strict=True)}
        versions = (
            {name: PRELUDE * name.endswith(".py") + each[side] for name, each in texts.items()}
            for side in (0, 1)
        )
        yield f"{expected}: {title}", Case(expected, *versions)


CASES = dict(_read())


def outcome(before, after, root):
    """`proved`, `leaves` if a run that failed would fail anew, or the status and the reason."""
    for name, text in before.items():
        (root / name).parent.mkdir(exist_ok=True, parents=True)
        (root / name).write_text(text)
    sources = {name: Source(text) for name, text in before.items() if name.endswith(".py")}
    edits = tuple(
        Edit(name, 0, len(before[name]), text) for name, text in after.items() if text != before[name]
    )
    result, later_failures, _ = compare_versions(Workspace(sources, root=root), edits, frozenset())
    if result:
        return result.proof.status, result.proof.reason
    return ("leaves", later_failures[0].reason) if later_failures else ("proved", "")
