"""Reads the corpus, and the snapshots of what devfix makes of it."""

import fnmatch
import re
import shutil
import subprocess
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import unified_diff
from pathlib import Path
from typing import Any

HERE = Path(__file__).resolve().parent
REFERENCE_FIX = "fix.diff"


@dataclass(frozen=True)
class Case:
    """The README explains the fields."""

    name: str
    tags: list[str]
    gpus: int
    kind: str | list[str]
    args: Sequence[str] = ()
    flags: Sequence[str] = ()
    checks: Sequence[Mapping[str, Any]] = ({"args": []},)
    bugs: int = 1
    safe_only: bool = False
    needs_human: bool | str = False
    uncounted: bool = False

    @property
    def folder(self) -> Path:
        return HERE / "programs" / self.name

    def copy_to(self, target: Path, *, fixed: bool = False) -> Path:
        shutil.copytree(self.folder, target, ignore=shutil.ignore_patterns(REFERENCE_FIX, "__pycache__"))
        if fixed:
            # With a git folder that does not exist, paths start here even inside a repository.
            apply = ["git", "--git-dir=none", "apply", "--whitespace=nowarn", self.folder / REFERENCE_FIX]
            subprocess.run(apply, cwd=target, check=True)
        return target


def select(patterns: Sequence[str] = ()) -> list[Case]:
    """Those whose name or a tag matches any pattern. With none, all."""
    tables = tomllib.loads((HERE / "cases.toml").read_text("utf-8"))
    cases = [
        Case(name, **{key: value for key, value in table.items() if key in Case.__dataclass_fields__})
        for name, table in tables.items()
    ]
    matches = {
        each: [case for case in cases if fnmatch.filter([case.name, *case.tags], each)] for each in patterns
    }
    for pattern, found in matches.items():
        if not found:
            raise SystemExit(f"no case has the name or tag {pattern}")
    return [case for case in cases if not patterns or any(case in found for found in matches.values())]


def changed_lines(name: str, before: str, after: str) -> str:
    """A diff with no context, to keep snapshots short."""
    lines = list(unified_diff(before.splitlines(), after.splitlines(), n=0, lineterm=""))[2:]
    return "".join(f"{re.sub(r'^@@ -([0-9]+).*', lambda at: f'@@ {name}:{at[1]}', line)}\n" for line in lines)


def read_snapshots(file: Path) -> dict[str, str]:
    parts = re.split(r"^=== (\w+)\n", file.read_text("utf-8") if file.exists() else "", flags=re.MULTILINE)
    return dict(zip(parts[1::2], parts[2::2], strict=True))


def update_snapshots(file: Path, fresh: Mapping[str, str]) -> None:
    known = read_snapshots(file) | fresh
    names = [case.name for case in select() if case.name in known]
    file.write_text("".join(f"=== {name}\n{known[name]}" for name in names), "utf-8")
