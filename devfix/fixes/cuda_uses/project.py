"""A project's files, joined by their imports. A repository may hold many programs."""

import ast
import functools
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import TypeVar

import libcst as cst

from devfix.analysis.code import Code, end_of, last_name, start_of
from devfix.analysis.variables import writers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Evidence
from devfix.source.magics import written_module
from devfix.source.patching import is_cell
from devfix.source.text import Edit
from devfix.trace.records import Frame, Span

N = TypeVar("N", bound=ast.AST)
C = TypeVar("C", bound=cst.CSTNode)
Import = ast.Import | ast.ImportFrom


class Project:
    def __init__(self, evidence: Evidence, files: Collection[str]) -> None:
        self.evidence, self.files = evidence, frozenset(files)
        self.code = Code(evidence.workspace, evidence.trace, files, is_thorough=True)
        self.nodes = functools.cache(self._nodes)
        self.imported_by = functools.cache(self._imported_by)
        self.program = functools.cache(self._program)
        self._imports = functools.cache(self._find_imports)

    def site(self, node: ast.AST) -> Site | None:
        """None in a file that must not be rewritten."""
        span = Span(self.code.path_of(node), *start_of(node), *end_of(node))
        return self.evidence.workspace.site(Frame(span, last_name(self.code.scope_of(node))), ())

    def syntax(self, node: ast.AST, kind: type[C]) -> C:
        """The same node as libcst has it, in a file that may be rewritten."""
        site = self.site(node)
        found = site.source.enclosing(site.node, kind) if site else None
        assert found is not None
        return found

    def source(self, node: ast.AST) -> codemods.ParsedSource:
        source = self.evidence.workspace.parsed(self.code.path_of(node))
        assert source is not None
        return source

    def qualified(self, node: ast.AST) -> str:
        """`torch.cuda.Event` for any spelling of it. Empty for what is not reached through an import."""
        if isinstance(node, ast.Attribute):
            owner = self.qualified(node.value)
            return f"{owner}.{node.attr}" if owner else ""
        if not isinstance(node, ast.Name):
            return ""
        path = self.code.path_of(node)
        target = self.aliases(path).get(node.id, "torch" if node.id == "torch" else "")
        if not target or any(self.code.path_of(each) == path for each in writers(self.code, node)):
            return "torch" if target == "torch" else ""
        return target

    def called(self, node: ast.AST | None) -> str:
        return self.qualified(node.func) if isinstance(node, ast.Call) else ""

    def aliases(self, path: str) -> dict[str, str]:
        return self._imports(path)[0]

    def named(self, name: str, kind: type[N], near: ast.AST) -> list[N]:
        """Within the programs that `near` is a part of."""
        program = self.program(self.code.path_of(near))
        return [each for each in self.code.named(name, kind) if self.code.path_of(each) in program]

    def share_program(self, one: ast.AST, other: ast.AST) -> bool:
        return self.code.path_of(other) in self.program(self.code.path_of(one))

    def file_of(self, module: str, importer: str) -> str:
        """The project's file that an import means. A relative one keeps its leading dots."""
        name = module.lstrip(".")
        folders = [posixpath.dirname(importer)]
        while folders[-1]:
            folders.append(posixpath.dirname(folders[-1]))
        level = len(module) - len(name)
        for folder in folders[level - 1 : level] if level else (*folders, "src", "lib"):
            stem = posixpath.join(folder, *name.split(".")).rstrip("/")
            for path in posixpath.join(stem, "__init__.py"), f"{stem}.py":
                found = self._written.get((importer.rpartition("#")[0], path), path)
                if found in self.files and found != importer:
                    return found
        # The program may have added any folder to its path.
        anywhere = self._by_module.get(name, ()) if not level and name.partition(".")[0] != "torch" else ()
        return anywhere[0] if len(anywhere) == 1 and anywhere[0] != importer else ""

    def importers(self, path: str) -> list[str]:
        return self._importers.get(path, [])

    def star_importers(self, path: str) -> list[str]:
        direct = [each for each in self.importers(path) if path in self.starred_by(each)]
        return [
            *direct,
            *(far for each in direct for far in self.importers(each) if each in self.starred_by(far)),
        ]

    def starred_by(self, path: str) -> list[str]:
        return self._imports(path)[2]

    def cells_beside(self, path: str) -> list[str]:
        """All the cells of its notebook, in order, or else just the file."""
        shares_globals = self.evidence.workspace.shares_globals
        if not shares_globals(path):
            return [path]
        cells = (each for each in self.files if each.startswith(path.rpartition("#")[0] + "#"))
        return sorted(filter(shares_globals, cells), key=lambda each: int(each.rpartition("#")[2]))

    def _nodes(self, path: str) -> list[ast.AST]:
        tree = self.code.tree(path)
        return sorted(ast.walk(tree), key=start_of) if tree else []

    def _imported_by(self, path: str) -> frozenset[str]:
        """The file, and all that it imports, however indirectly."""
        found, pending = {path}, [path]
        while pending:
            fresh = self._imports(pending.pop())[1] - found
            found |= fresh
            pending += fresh
        return frozenset(found)

    def _program(self, path: str) -> frozenset[str]:
        """Every file that may be in one process with this one."""
        users, pending = {path}, [path]
        while pending:
            fresh = set(self.importers(pending.pop())) - users
            users |= fresh
            pending += fresh
        return frozenset().union(*map(self.imported_by, users))

    @functools.cached_property
    def _importers(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.files):
            for other in self._imports(path)[1]:
                found[other].append(path)
        return found

    @functools.cached_property
    def _written(self) -> dict[tuple[str, str], str]:
        """By notebook and file, the cell that writes that module."""
        return {
            (path.rpartition("#")[0], posixpath.normpath(posixpath.join(posixpath.dirname(path), file))): path
            for path in sorted(self.files)
            if is_cell(path) and (file := written_module(self.evidence.workspace.text_of(path)))
        }

    @functools.cached_property
    def _by_module(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.files:
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                found[".".join(parts[start:])].append(path)
        return found

    def _find_imports(self, path: str) -> tuple[dict[str, str], set[str], list[str]]:
        """What each imported name stands for, the files that are imported, and those of them with a `*`."""
        aliases, modules, starred = {}, [], []
        cells = self.cells_beside(path)
        for statement in (node for cell in cells for node in self.code.import_statements(cell)):
            for name, target in bound_by(statement):
                aliases[name] = target
                modules += [target, module_of(statement)]
                starred += [self.file_of(module_of(statement), path)] * (name == "*")
            if isinstance(statement, ast.Import):
                modules += [each.name for each in statement.names]
        files = {self.file_of(each, path) for each in modules if each} | set(cells)
        return aliases, files - {"", path}, [each for each in starred if each]


def module_of(statement: Import) -> str:
    """What stands after `from`."""
    return "." * statement.level + (statement.module or "") if isinstance(statement, ast.ImportFrom) else ""


def bound_by(statement: Import) -> Iterator[tuple[str, str]]:
    """Each name that an import binds, with what it stands for."""
    module = module_of(statement)
    for alias in statement.names:
        if module:
            yield alias.asname or alias.name, f"{module}{'' if module.endswith('.') else '.'}{alias.name}"
        else:
            package = alias.name.partition(".")[0]
            yield alias.asname or package, alias.name if alias.asname else package


def placed(path: str, edits: Iterable[codemods.Edit]) -> list[Edit]:
    return [Edit(path, each.start, each.end, each.text, each.order) for each in edits]
