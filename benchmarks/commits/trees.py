"""The table of commits, and the fetching of their files into a work folder."""

import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

HERE = Path(__file__).resolve().parent
DRIVER = "driver.py"


@dataclass
class Check:
    gpus: int
    args: list[str] = field(default_factory=list)
    fails_at_fix: bool = False

    def __str__(self) -> str:
        return " ".join([f"gpus={self.gpus}", *self.args])


@dataclass
class Commit:
    name: str
    tag: str
    repository: str
    parent: str
    fix: str
    paths: list[str]
    checks: list[Check]
    root: str = ""
    pip: list[str] = field(default_factory=list)

    def folder(self, work: Path) -> Path:
        """It holds `parent`, and in `fix` the files that the maintainer changed."""
        return work / f"{self.name}-{self.fix[:7]}"

    def packages(self, work: Path) -> list[Path]:
        return [work / "packages" / each.replace("==", "-") for each in self.pip]

    def fetch(self, work: Path) -> None:
        """Only what is missing. Each folder appears whole or not at all."""
        for requirement, folder in zip(self.pip, self.packages(work), strict=True):
            if not folder.exists():
                _install(requirement, folder)
        if self.folder(work).exists():
            return
        with tempfile.TemporaryDirectory(dir=work) as scratch:
            parent, fix = self._download(Path(scratch, "clone"))
            _write(Path(scratch, "trees/parent"), parent)
            _write(Path(scratch, "trees/fix"), dict(fix.items() - parent.items()))
            Path(scratch, "trees").rename(self.folder(work))

    def _download(self, clone: Path) -> Iterator[dict[str, bytes]]:
        """The wanted files of the parent, then of the fix. A sparse checkout downloads no others."""

        def git(*arguments: str) -> None:
            subprocess.run(["git", "-C", clone, *arguments], check=True)

        patterns = [
            str(PurePosixPath("/", self.root, path, below))
            for path in self.paths
            for below in ([""] if PurePosixPath(path).suffix else ["**/*.py", "version.txt", "VERSION"])
        ]
        clone.mkdir()
        git("init", "-q")
        git("remote", "add", "origin", f"https://github.com/{self.repository}")
        git("fetch", "-q", "--depth=2", "--filter=blob:none", "origin", self.fix)
        git("sparse-checkout", "set", "--no-cone", *patterns)
        for commit in self.parent, self.fix:
            git("checkout", "-q", commit)
            root = clone / self.root
            files = [
                each for each in root.rglob("*") if each.is_file() and clone / ".git" not in each.parents
            ]
            yield {str(each.relative_to(root)): each.read_bytes() for each in files}

    def copy(self, work: Path, to: Path, *, fixed: bool = False) -> Path:
        for tree in ["parent", "fix"] if fixed else ["parent"]:
            shutil.copytree(self.folder(work) / tree, to, dirs_exist_ok=True)
        shutil.copyfile(HERE / self.name / DRIVER, to / DRIVER)
        return to


def _write(folder: Path, files: dict[str, bytes]) -> None:
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def _install(requirement: str, folder: Path) -> None:
    folder.parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        site = Path(scratch, "site")
        pip = [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--target", site]
        subprocess.run([*pip, requirement], check=True)
        for file in list(site.rglob("*")):
            if file.is_file() and file.suffix != ".py" and file.name != "METADATA":
                file.unlink()
        site.rename(folder)


def read_commits() -> list[Commit]:
    table = tomllib.loads((HERE / "commits.toml").read_text("utf-8"))
    return [
        Commit(name, **facts | {"checks": [Check(**each) for each in facts["checks"]]})
        for name, facts in table.items()
    ]
