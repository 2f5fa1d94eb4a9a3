"""The work folder: a copy of each library, and what has been learnt about it."""

import importlib.metadata
import importlib.util
import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

LIBRARIES = ("kornia", "pytorch_optimizer", "torch_geometric", "torchmetrics", "transformers")
_PROGRAMS = Path(__file__).with_name("programs")


class Log:
    """JSON lines, appended as they come, so that a stopped run can go on where it was."""

    def __init__(self, path: Path, key: str) -> None:
        self.path = path
        self._key = key

    def read(self) -> list[dict[str, Any]]:
        """The latest record for each value of the key."""
        text = self.path.read_text() if self.path.exists() else ""
        records = []
        for line in text.splitlines():
            # A run that was killed may have left half a line.
            with suppress(ValueError):
                records.append(json.loads(line))
        return list({record[self._key]: record for record in records}.values())

    def append(self, record: dict[str, Any]) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with self.path.open("a") as file:
            file.write(f"\n{json.dumps(record)}")


class Library:
    def __init__(self, work: Path, name: str) -> None:
        self.name = name
        self.version = importlib.metadata.version(name)
        self._folder = work / f"{name}-{self.version}"
        self.root = self._folder / "project"
        self.scenarios = Log(self._folder / "scenarios.jsonl", "scenario")
        self.screened = Log(self._folder / "screened.jsonl", "statement")

    def prepare(self) -> None:
        if not self.root.exists():
            (installed,) = importlib.util.find_spec(self.name).submodule_search_locations
            partial = self.root.with_suffix(".partial")
            shutil.copytree(installed, partial / self.name, dirs_exist_ok=True)
            partial.rename(self.root)
        shutil.copytree(_PROGRAMS, self.root, dirs_exist_ok=True)

    @contextmanager
    def checkout(self) -> Iterator[Path]:
        """A project of its own, made of hard links. Change its files only with `replace_file`."""
        with tempfile.TemporaryDirectory(dir=self._folder) as folder:
            shutil.copytree(self.root, folder, copy_function=os.link, dirs_exist_ok=True)
            yield Path(folder)


def replace_file(path: Path, content: bytes) -> None:
    path.unlink()
    path.write_bytes(content)
