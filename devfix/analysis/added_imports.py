"""Whether the imports that a rewrite adds leave the program as it was."""

import ast
import functools
import re
from collections.abc import Iterable, Iterator

from devfix.analysis.imports import Import, modules_in
from devfix.analysis.programs import Project, globals_named
from devfix.common.bundled import codemods
from devfix.source.patching import split_lines
from devfix.source.text import Edit

_ADDED = re.compile(r"import (\w+)(?: as (\w+))?")
_LOADS_TORCH = re.compile(r"(torch\w*|pytorch_\w+|lightning|timm|accelerate|fastai|kornia|monai)\b")
_BUILT_ON_TORCH = re.compile(r"(\w*transformers|diffusers|peft|ultralytics|whisper|(open_)?clip)\b")
_ALSO_HAS_CUDA_METHOD = re.compile(r"(paddle|oneflow|jittor|tvm)\b")
_END = 10**9


def objection_to_imports(project: Project, edits: Iterable[Edit]) -> str:
    """Empty if there is none."""
    added = ((each, match) for each in edits if (match := _ADDED.fullmatch(each.text.strip())))
    objections = (
        _objection(project, each.path, each.start, match[1], match[2] or match[1]) for each, match in added
    )
    return next(filter(None, objections), "")


def is_built_on_torch(dotted: str) -> bool:
    return bool(_LOADS_TORCH.match(dotted) or _BUILT_ON_TORCH.match(dotted))


@functools.lru_cache(maxsize=4096)
def _objection(project: Project, path: str, offset: int, package: str, name: str) -> str:
    sharers = {*project.cells_sharing_globals(path), *project.star_importers(path)} - {path}
    if any(
        project.aliases(each).get(name, package) != package or globals_named(project, name, each, hops=0)
        for each in sharers
    ):
        return f"its rewrite needs `import {package}`, which would replace another `{name}`"
    before = project.workspace.text_of(path)[:offset]
    line = sum(each.endswith(("\n", "\r")) for each in split_lines(before)) + 1
    if package != "torch" or _has_loaded_torch(project, path, line):
        return ""
    if not _uses_torch(project, path):
        return "this program does not use torch, which a rewrite would need to ask for a GPU"
    users = (each for each in project.program(path) if path in project.all_imports_of(each))
    if any(
        each == path or not _has_loaded_torch(project, each, _END)
        for each in users
        if any(target.partition(".")[0] == "torch" for target in project.aliases(each).values())
    ):
        return "its rewrite needs torch, which the program imports only later, or not always"
    if _prepares_later(project, path, line):
        return "its rewrite would import torch before the program has set its environment variables"
    return ""


def _uses_torch(project: Project, path: str) -> bool:
    program = project.program(path)
    targets = [target for each in program for target in project.aliases(each).values()]
    if any(map(is_built_on_torch, targets)):
        return True
    has_move = any(".cuda(" in project.workspace.text_of(each) for each in program)
    return has_move and not any(map(_ALSO_HAS_CUDA_METHOD.match, targets))


def _prepares_later(project: Project, path: str, line: int) -> bool:
    """Whether the environment is set between this line and the program's own import of torch."""
    for other in project.program(path):
        text = project.workspace.text_of(other)
        for match in codemods.imports.SETS_ENVIRONMENT.finditer(text):
            at = text.count("\n", 0, match.start()) + 1
            earlier = (project.file_of(each, other) for each in _imported_before(project, other, at))
            is_later = (
                at >= line
                if other == path
                else any(path in project.all_imports_of(each) for each in earlier if each)
            )
            if is_later and (other == path or not _has_loaded_torch(project, other, at)):
                return True
    return False


def _has_loaded_torch(project: Project, path: str, line: int, hops: int = 3) -> bool:
    """Surely, by then, so that another import of it does nothing."""
    cells = project.cells_sharing_globals(path)
    modules = [each for cell in cells[: cells.index(path)] for each in _imported_before(project, cell, _END)]
    modules += _imported_before(project, path, line)
    files = {project.file_of(each, path) for each in modules} - {""} if hops else set()
    return any(map(_LOADS_TORCH.match, modules)) or any(
        _has_loaded_torch(project, each, _END, hops - 1) for each in files
    )


def _imported_before(project: Project, path: str, line: int) -> Iterator[str]:
    """By the statements that always run."""
    tree = project.code.tree(path) or ast.Module([], [])
    for statement in tree.body:
        if isinstance(statement, Import) and statement.lineno < line:
            yield from modules_in(statement)
