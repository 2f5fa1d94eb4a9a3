"""Resolves imports: what each imported name stands for, and which of the project's files it comes from."""

import ast
import functools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator

from devfix.analysis.parsing import parse_source, shares_globals
from devfix.analysis.unknown import Unknown
from devfix.source.magics import written_module
from devfix.source.patching import is_cell, split_cell

Import = ast.Import | ast.ImportFrom
_KEYWORD = re.compile(r"import\b(?=([ \t]*\((?:#.*|[^#)])*+\)|(?:\\\n|[^\n#;])*+))")
_BEFORE_KEYWORD = re.compile(r"(?:^|[:;])\s*(from\b[\w.\s]+)?\Z", re.MULTILINE)
_IMPORTS_BY_CALL = re.compile(r"\b(import_module|__import__|spec_from_file_location|run_path|run_module)\(")


class Imports:
    """Of a set of files and cells. A repository may hold many programs, which imports tell apart."""

    def __init__(
        self,
        files: Collection[str],
        text_of: Callable[[str], str],
        statements_in: Callable[[str], list[Import] | None],
    ) -> None:
        """`statements_in` gives None for a file that cannot be parsed."""
        self.files, self._text_of = frozenset(files), text_of
        self._statements_in = functools.cache(statements_in)
        self.aliases = functools.cache(self._aliases)
        self.starred_by = functools.cache(self._starred_by)
        self.all_imports_of = functools.cache(self._imported_by)
        self.program = functools.cache(self._program)
        self._direct = functools.cache(self._find_direct)
        self._groups: dict[str, frozenset[str]] = {}

    def file_of(self, module: str, importer: str) -> str:
        """The project's file that an import means, if any. A relative one keeps its leading dots."""
        name = module.lstrip(".")
        for folder in _searched(module, importer):
            stem = posixpath.join(folder, *name.split(".")).rstrip("/")
            for path in posixpath.join(stem, "__init__.py"), f"{stem}.py":
                found = self._written.get((split_cell(importer)[0], path), path)
                if found in self.files and found != importer:
                    return found
        # The program may have added any folder to its path.
        anywhere = self._by_module.get(name, ()) if _may_be_anywhere(module) else ()
        return anywhere[0] if len(anywhere) == 1 and anywhere[0] != importer else ""

    def files_of(self, statement: Import, importer: str) -> set[str]:
        return {self.file_of(each, importer) for each in modules_in(statement)} - {""}

    def importers(self, path: str) -> list[str]:
        return self._importers.get(path, [])

    def users_of(self, path: str) -> frozenset[str]:
        """The file, and all that import it, however indirectly."""
        return _closure(path, self.importers)

    def star_importers(self, path: str) -> list[str]:
        """The files that get its globals through `import *`, however indirectly."""
        found = _closure(
            path, lambda host: (each for each in self.importers(host) if host in self.starred_by(each))
        )
        return sorted(found - {path})

    def cells_sharing_globals(self, path: str) -> list[str]:
        """All the cells that share its globals, in order, or else just the file."""
        return self._cells[split_cell(path)[0]] if shares_globals(path, self._text_of(path)) else [path]

    def linked_to(self, path: str) -> frozenset[str]:
        """The files that a chain of imports, in either direction, may join to this one.

        It errs towards more than `program` does, since a file that is missed may hide a use.
        """
        if path not in self._groups:
            group = _closure(path, lambda each: self._links.get(each, ())) & self.files | {path}
            self._groups |= dict.fromkeys(group, group)
        return self._groups[path]

    def unknown_beyond(self, group: frozenset[str]) -> Unknown | None:
        """Why the other files may yet share a process with the group. None if no import can join them."""
        for path in sorted(self.files) if self.files - group else ():
            if self._statements_in(path) is None:
                return Unknown(path, "it cannot be parsed, so its imports are not known")
            if _IMPORTS_BY_CALL.search(self._text_of(path)):
                return Unknown(path, "it chooses what to import as it runs")
            for other in sorted(self._direct(path)):
                if (other in group) != (path in group):
                    return Unknown(path, f"it imports {other}, and only one of the two was searched")
        return None

    def _statements(self, path: str) -> list[Import]:
        return [each for cell in self.cells_sharing_globals(path) for each in self._statements_in(cell) or ()]

    def _aliases(self, path: str) -> dict[str, str]:
        """What each imported name stands for."""
        return dict(pair for each in self._statements(path) for pair in bound_by(each))

    def _starred_by(self, path: str) -> list[str]:
        """The files that it imports with a `*`, in order."""
        modules = (module_of(each) for each in self._statements(path) if each.names[0].name == "*")
        return [file for each in modules if (file := self.file_of(each, path))]

    def _find_direct(self, path: str) -> set[str]:
        imported = (self.files_of(each, path) for each in self._statements(path))
        return set(self.cells_sharing_globals(path)).union(*imported) - {path}

    def _imported_by(self, path: str) -> frozenset[str]:
        """The file, and all that it imports, however indirectly."""
        return _closure(path, self._direct)

    def _program(self, path: str) -> frozenset[str]:
        """Every file that may be in one process with this one."""
        return frozenset().union(*map(self.all_imports_of, self.users_of(path)))

    @functools.cached_property
    def _importers(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(self.files):
            for other in self._direct(path):
                found[other].append(path)
        return found

    @functools.cached_property
    def _links(self) -> dict[str, set[str]]:
        """Both ways, between files and the notebooks, modules and packages that they are in or import."""
        members: dict[str, set[str]] = defaultdict(set)
        for path in self.files:
            parts = split_cell(path)[0].removesuffix(".py").split("/")
            for end in range(1, len(parts) + 1):
                members["/".join(parts[:end])].add(path)
        by_name = defaultdict(list)
        for stem in members:
            by_name[posixpath.basename(stem)].append(stem)
        pairs = {(path, split_cell(path)[0]) for path in self.files if is_cell(path)}
        for path in self.files:
            for module in self._used_modules(path):
                pairs.update((path, stem) for stem in self._stems(module, path, by_name))
        # A package may load any of its modules by name, so to import it is to import them all.
        pairs |= {(path, stem) for stem in {stem for _, stem in pairs} for path in members[stem]}
        links = defaultdict(set)
        for path, stem in pairs:
            links[path].add(f"{stem}/")
            links[f"{stem}/"].add(path)
        return links

    def _used_modules(self, path: str) -> set[str]:
        """Leaves out a module that is imported only to be run, since no value passes to its importer."""
        found: set[str] = set()
        for statement in self._statements_in(path) or ():
            match statement:
                case ast.Import([ast.alias(name, None)]) if "." not in name and not is_cell(path):
                    found.update([name] if self._text_of(path).count(name) > 1 else [])
                case _:
                    found.update(modules_in(statement))
        return found

    def _stems(self, module: str, importer: str, by_name: dict[str, list[str]]) -> list[str]:
        """Each module or package, as a path with no suffix, that the start of an import may mean."""
        parts = [each or "__init__" for each in module.lstrip(".").split(".")]
        searched = _searched(module, importer)
        if module.startswith("."):
            return [posixpath.join(folder, parts[0]) for folder in searched]
        near = [each for each in by_name.get(parts[0], ()) if posixpath.dirname(each) in searched]
        if not _may_be_anywhere(module) or (near and "sys.path" not in self._text_of(importer)):
            return near
        # The root itself may be a package, whose name is then in no path.
        return next((by_name[part] for part in parts if part in by_name), [])

    @functools.cached_property
    def _cells(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in sorted(filter(is_cell, self.files), key=split_cell):
            if shares_globals(path, self._text_of(path)):
                found[split_cell(path)[0]].append(path)
        return found

    @functools.cached_property
    def _written(self) -> dict[tuple[str, str], str]:
        """By notebook and file, the cell that writes that module."""
        return {
            (split_cell(path)[0], posixpath.normpath(posixpath.join(posixpath.dirname(path), file))): path
            for path in sorted(self.files)
            if is_cell(path) and (file := written_module(self._text_of(path)))
        }

    @functools.cached_property
    def _by_module(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in self.files:
            parts = path.removesuffix(".py").removesuffix("/__init__").split("/")
            for start in range(len(parts)):
                found[".".join(parts[start:])].append(path)
        return found


def imports_in(node: ast.AST) -> Iterator[Import]:
    """At any depth, in the order of the source."""
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Import):
            yield child
        elif not isinstance(child, ast.expr):
            yield from imports_in(child)


def quick_imports(path: str, text: str) -> list[Import] | None:
    """Parses only what looks like an import, which is many times quicker than to parse the file.

    It may also give one that stands in a string. The positions are not the file's. None if it cannot tell.
    """
    plain, statements = text.replace("\r\n", "\n").replace("\r", "\n"), []
    for keyword in _KEYWORD.finditer(plain):
        start = plain.rfind("\n", 0, keyword.start())
        while start > 0 and plain[start - 1] == "\\":
            start = plain.rfind("\n", 0, start)
        if before := _BEFORE_KEYWORD.search(plain[start + 1 : keyword.start()].replace("\\\n", "\n")):
            statements.append((before[1] or "").replace("\n", " ") + keyword[0] + keyword[1])
    tree = parse_source.__wrapped__("", "\n".join(statements)) or parse_source(path, text)
    return list(imports_in(tree)) if tree else None


@functools.lru_cache(maxsize=512)
def aliases_in(path: str, text: str) -> dict[str, str]:
    """What each name stands for that one file or cell imports, in any scope."""
    tree = parse_source(path, text)
    return dict(pair for each in imports_in(tree) for pair in bound_by(each)) if tree else {}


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


def modules_in(statement: Import) -> list[str]:
    """The modules that it may load. In `from a import b`, `a.b` may be one."""
    named = [module_of(statement) or each.name for each in statement.names]
    return list(dict.fromkeys([*named, *(target for _, target in bound_by(statement))]))


def _searched(module: str, importer: str) -> list[str]:
    """The folders in which to look for it, nearest first."""
    parts = importer.split("/")
    folders = ["/".join(parts[:end]) for end in reversed(range(len(parts)))]
    level = len(module) - len(module.lstrip("."))
    return folders[level - 1 : level] if level else [*folders, "src", "lib"]


def _may_be_anywhere(module: str) -> bool:
    return module.partition(".")[0] not in ("", "torch")


def _closure(start: str, step: Callable[[str], Iterable[str]]) -> frozenset[str]:
    found, pending = {start}, [start]
    while pending:
        fresh = set(step(pending.pop())) - found
        found |= fresh
        pending += fresh
    return frozenset(found)
