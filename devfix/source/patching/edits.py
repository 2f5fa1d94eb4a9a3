"""Splices edits into a text, leaving every other character as it was."""

import ast
import functools
import warnings
from collections.abc import Iterable

from devfix.common.errors import DevfixError
from devfix.source.patching import notebook
from devfix.source.patching.reading import declared_encoding, split_cell, split_lines
from devfix.source.text import Edit, Source


def by_path(edits: Iterable[Edit]) -> dict[str, list[Edit]]:
    grouped: dict[str, list[Edit]] = {}
    for edit in edits:
        grouped.setdefault(edit.path, []).append(edit)
    return dict(sorted(grouped.items()))


def in_order(text: str, edits: Iterable[Edit]) -> list[Edit]:
    """Left to right, equal edits once. An insertion at either end of a replacement stays outside it."""
    ordered = sorted(dict.fromkeys(edits), key=lambda edit: (edit.start, edit.end, edit.order))
    position = 0
    for edit in ordered:
        if not 0 <= edit.start <= edit.end <= len(text):
            raise DevfixError(f"an edit lies outside the text of {edit.path}")
        if edit.start < position:
            line = len(split_lines(text[: edit.start + 1]))
            raise DevfixError(f"two edits overlap at {edit.path}:{line}")
        position = edit.end
    return ordered


def splice(text: str, edits: Iterable[Edit]) -> str:
    """The edited text, unchecked."""
    pieces, position = [], 0
    for edit in in_order(text, edits):
        pieces += [text[position : edit.start], edit.text]
        position = edit.end
    return "".join(pieces) + text[position:]


def apply_edits(source: Source, edits: Iterable[Edit]) -> str:
    """The edited text, which is known to parse and to fit the source's encoding."""
    edits = list(edits)
    text = splice(source.text, edits)
    if edits:
        _check_encoding(edits[0].path, source, text)
        _check_syntax(edits[0].path, source.text, text)
    return text


def _check_encoding(path: str, source: Source, text: str) -> None:
    try:
        data = text.encode(source.encoding)
        # An import put above a coding line would change what every later byte means.
        is_same = split_cell(path)[1] is not None or data.decode(declared_encoding(data)) == text
    except (UnicodeError, SyntaxError):
        is_same = False
    if not is_same:
        raise DevfixError(f"the edited {path} would not read back in its encoding, {source.encoding}")


def _check_syntax(path: str, before: str, after: str) -> None:
    is_cell = split_cell(path)[1] is not None
    if is_cell:
        before, after = notebook.mask_magics(before), notebook.mask_magics(after)
    problem = _compile_error(after, is_cell)
    if problem and _compile_error(before, is_cell):
        problem = _libcst_error(after)
    if problem:
        raise DevfixError(f"the edited {path} does not parse: {problem}")


@functools.lru_cache(maxsize=64)
def _compile_error(text: str, is_cell: bool) -> str:
    """One patched text is checked when it is planned, and for each of its runs."""
    flags = ast.PyCF_ALLOW_TOP_LEVEL_AWAIT if is_cell else 0
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(text, "<edited>", "exec", flags, dont_inherit=True)
    except SyntaxError as error:
        return f"{error.msg}, on line {error.lineno}"
    except ValueError as error:
        return str(error)
    return ""


def _libcst_error(text: str) -> str:
    """For a program whose Python is newer than ours."""
    import libcst

    try:
        libcst.parse_module(text)
    except libcst.ParserSyntaxError as error:
        return f"invalid syntax, on line {error.editor_line}"
    return ""
