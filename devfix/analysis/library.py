"""In a lifted run: which files are the library, and how much of its tensor code ran on a GPU."""

import ast
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

from devfix.analysis.coverage import Coverage
from devfix.analysis.tensor_code import FUNCTIONS, tensor_code_in
from devfix.common.device_names import is_gpu
from devfix.findings.model import Checked
from devfix.source.listing import list_files, read_files
from devfix.source.suites import is_test_code
from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import Lifting, SourceFile, Visit


def library_files(trace: Trace, untraced: Mapping[str, Source]) -> dict[str, Source]:
    """Leaves out examples and tests. They use the CPU, which says nothing against a fix."""
    callers = {path for each in trace.all(Lifting) for path in each.callers}
    folders = {_top_folder(each.path) for each in trace.all(SourceFile)}
    return {
        path: source
        for path, source in untraced.items()
        if _top_folder(path) in folders and path.endswith(".py") and path not in callers
        if "examples" not in path.split("/") and not is_test_code(path, source.text)
    }


def untraced_library(trace: Trace, root: Path, traced: Mapping[str, Source]) -> dict[str, Source]:
    """The other files of the packages that ran."""
    packages = {
        next(
            (f"{each}/" for each in reversed(PurePosixPath(path).parents[:-1]) if _is_package(root / each)),
            "",
        )
        for path in traced
    } - {""}
    listed = list_files(root, (".py",), trees=packages).paths
    paths = (each for each in listed if each.startswith(tuple(packages)) and each not in traced)
    return library_files(trace, read_files(root, filter(str.isprintable, paths)).sources)


def checked(trace: Trace, sources: Mapping[str, Source]) -> Checked:
    """Counts the statements that called torch, and those that would surely have."""
    on_gpu: dict[str, set[int]] = defaultdict(set)
    called: dict[str, set[int]] = defaultdict(set)
    for visit in trace.all(Visit):
        called[visit.span.path].add(visit.span.line)
        if is_gpu(visit.device):
            on_gpu[visit.span.path].add(visit.span.line)
    coverage, counts = Coverage(trace), {"on_gpu": 0, "on_cpu_only": 0, "never_ran": 0}
    for path, tree, code in tensor_code_in(sources):
        for parent in ast.walk(tree):
            for node in (each for each in ast.iter_child_nodes(parent) if isinstance(each, ast.stmt)):
                lines = _own_lines(node)
                if on_gpu[path] & lines:
                    counts["on_gpu"] += 1
                elif called[path] & lines:
                    counts["on_cpu_only"] += 1
                elif not isinstance(node, (*FUNCTIONS, ast.With)) and code.calls_torch(node):
                    counts["never_ran"] += not coverage.began(path, node, parent)
    return Checked(**counts)


def is_in_package(root: Path, path: str) -> bool:
    return "/" in path and _is_package((root / path).parent)


def _top_folder(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""


def _is_package(folder: Path) -> bool:
    return (folder / "__init__.py").is_file()


def _own_lines(statement: ast.stmt) -> set[int]:
    """Of a compound statement, those of its head."""
    if isinstance(statement, ast.Match):
        return {statement.lineno}
    body = getattr(statement, "body", None)
    return set(range(statement.lineno, body[0].lineno if body else (statement.end_lineno or 0) + 1))


def is_distribution(root: Path) -> bool:
    """Whether the project is made to be installed, so that code elsewhere may call it."""
    settings = root / "pyproject.toml"
    is_built = settings.is_file() and b"[build-system]" in settings.read_bytes()
    return is_built or (root / "setup.py").is_file()
