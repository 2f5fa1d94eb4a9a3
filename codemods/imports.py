"""Names things as the file imports them, and adds an import only when there is none to use."""

import dataclasses
import itertools
import re
import sys
from collections.abc import Iterator

import libcst as cst

from .parsed import Edit, ParsedSource, Statement
from .splice import insert_after, insert_before

SETS_ENVIRONMENT = re.compile(
    r"\benviron\s*(\[.*\]\s*\+?=(?!=)|\|=|\.\s*(update|setdefault|pop)\b)|\b(putenv|load_dotenv)\s*\("
)
"""Libraries read the environment as they are imported, so an import must stay below such a line."""


def reference(source: ParsedSource, dotted: str, at: cst.CSTNode) -> tuple[str, list[Edit]]:
    """The shortest way to write `dotted` at `at`, and the import that it needs."""
    text, name = source.spelling(dotted, at)
    package = dotted.partition(".")[0]
    line = f"import {package}" if name == package else f"import {package} as {name}"
    return text, _add_import(source, package, line, at) if name else []


def preamble(source: ParsedSource, package: str, at: cst.CSTNode | None) -> Iterator[tuple[Statement, bool]]:
    """The statements ahead of any definition and of `at`, and whether each sets things up for `package`."""
    is_loaded = False
    for index, statement in enumerate(source.module.body):
        if isinstance(statement, cst.FunctionDef | cst.ClassDef) or (at and source.contains(statement, at)):
            return
        is_docstring = index == 0 and source.module.get_docstring() is not None
        is_needed = not is_loaded and (
            package in _packages(source, statement) or SETS_ENVIRONMENT.search(source.code(statement))
        )
        yield statement, bool(is_docstring or is_import(statement) or is_needed)
        is_loaded = is_loaded or package in _packages(source, statement)


def _add_import(source: ParsedSource, package: str, line: str, at: cst.CSTNode) -> list[Edit]:
    header, is_standard = _header(source), package in sys.stdlib_module_names
    if is_standard and any(map(is_import, header)):
        edits = _among_standard(source, header, package, line)
    elif above := header if is_standard else _set_up(source, package, at):
        edits = insert_after(source, above[-1], line)
    else:
        edits = insert_before(source, source.module.body[0], line)
    return [dataclasses.replace(edit, order=edit.order - 1) for edit in edits]


def _set_up(source: ParsedSource, package: str, at: cst.CSTNode) -> list[Statement]:
    """What must run before the package is imported, and the imports that go with the file's own of it."""
    found: list[Statement] = []
    for statement, is_set_up in preamble(source, package, at):
        if not is_import(statement) and any(package in _packages(source, each) for each in found):
            break
        found += [statement] * is_set_up
    return found


def _among_standard(source: ParsedSource, header: list[Statement], package: str, line: str) -> list[Edit]:
    """Where isort would put it: by its name, ahead of the `from` imports and of all other packages."""
    imports = [each for each in header if is_import(each)]
    rest = [each for each in imports if _packages(source, each)[0] != "__future__"]
    if not rest:
        return insert_after(source, header[-1], line)
    standard = [each for each in rest if _packages(source, each)[0] in sys.stdlib_module_names]
    earlier = [
        each
        for each in standard
        if source.code(each).startswith("import") and _packages(source, each)[0] < package
    ]
    if earlier:
        return insert_after(source, earlier[-1], line)
    if standard:
        return insert_before(source, standard[0], line)
    # The blank line is an edit of its own, so that several new imports share it.
    [edit] = insert_before(source, rest[0], line)
    return [edit, dataclasses.replace(edit, text=source.newline, order=edit.order + 1)]


def _packages(source: ParsedSource, statement: Statement) -> list[str]:
    """The first word of each import in the statement. Empty for a relative one."""
    modules = []
    for each in source.search(statement, cst.Import, cst.ImportFrom, mentioning="import"):
        if isinstance(each, cst.Import):
            modules += [alias.evaluated_name for alias in each.names]
        elif isinstance(each, cst.ImportFrom):
            modules.append(source.code(each.module) if each.module and not each.relative else "")
    return [each.partition(".")[0] for each in modules]


def _header(source: ParsedSource) -> list[Statement]:
    """The docstring and the imports that open the file."""
    body = iter(source.module.body)
    has_docstring = source.module.get_docstring() is not None
    return [*itertools.islice(body, has_docstring), *itertools.takewhile(is_import, body)]


def is_import(statement: Statement) -> bool:
    return isinstance(statement, cst.SimpleStatementLine) and isinstance(
        statement.body[0], cst.Import | cst.ImportFrom
    )
