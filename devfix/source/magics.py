"""Turns an IPython cell into Python without moving any of its code."""

import ast
import re
import warnings

_LINE = re.compile(r"[^\r\n]*(?:\r\n|\r|\n)|[^\r\n]+")
_PYTHON_CELL_MAGIC = re.compile(r"%%(time|timeit|capture|prun)\b")
_WRITES_MODULE = re.compile(
    r"""\s*%%(writefile|file)[ \t]+(["']?)(?P<file>[^-\s].*\.py)\2[ \t]*(\r\n|\r|\n)"""
)
_MAGIC = re.compile(
    r"""\s*(?P<assignment>[\w.,*()\[\] ]+=\s*)?(?P<magic>!(?!=)|%(?=[A-Za-z_]))  # %env, !ls, files = !ls
    | \s*(?P<help>\?|[\w.*%]+\?\??\s*$)""",
    re.VERBOSE | re.ASCII,
)
_TIMER = re.compile(r"%time(it)?(\s+(-[nrpv]\s*\w+|-[qotc]+(?=\s)|--[\w-]+))*(?=\s)", re.ASCII)
_AUTOMAGIC = re.compile(r"\s*(cd|ls|pwd|cat|cp|mv|rm|mkdir|env|pip|conda|run|matplotlib|load_ext)[ \t]")
_TOKEN = re.compile(
    r"""\#[^\r\n]*
    | \"\"\"(?:\\.|[^\\])*?\"\"\" | '''(?:\\.|[^\\])*?'''
    | "(?:\\\r\n|\\.|[^\\"\r\n])*" | '(?:\\\r\n|\\.|[^\\'\r\n])*'
    | \\(?:\r\n|.) | \r\n | [\r\n()\[\]{}]""",
    re.VERBOSE | re.DOTALL,
)
_MAGIC_LINES = re.compile(r"(?:[^\r\n]*\\(?:\r\n|\r|\n))*[^\r\n]*(?:\r\n|\r|\n)?")


def written_module(text: str) -> str:
    """The Python file that a `%%writefile` cell makes. Empty for any other cell, and for one that appends."""
    found = _WRITES_MODULE.match(text)
    return found["file"] if found else ""


def mask_magics(text: str) -> str:
    """The cell with its magics blanked. Python code, also that of `%time` and `%%time`, stays in place."""
    body = text.lstrip()
    start = len(text) - len(body)
    if written_module(text):
        return text[:start] + "#" + body[1:]
    if _PYTHON_CELL_MAGIC.match(body):
        header: str = _LINE.findall(body)[0]
        return text[:start] + "#" + header[1:] + mask_magics(body[len(header) :])
    if body.startswith("%%") or (
        _AUTOMAGIC.match(body) and len(body.strip().splitlines()) == 1 and not _parses(body)
    ):
        return _blank(text)
    pieces, position = [], 0
    while position < len(text):
        lines = _MAGIC_LINES.match(text, position)
        assert lines
        piece = _masked(lines[0]) or text[position : _end_of_statement(text, position)]
        pieces.append(piece)
        position += len(piece)
    return "".join(pieces)


def _masked(line: str) -> str | None:
    match = _MAGIC.match(line)
    if match is None:
        return None
    start = match.start("magic" if match["magic"] else "help")
    if match["assignment"] and not _parses(match["assignment"] + "0"):
        return None
    timer = _TIMER.match(line, start)
    if timer:
        filler = "" if match["assignment"] else "pass;"
        with_code = line[:start] + filler.ljust(len(timer[0])) + line[timer.end() :]
        if _parses(with_code):
            return with_code
    return line[:start] + "0" + _blank(line[start + 1 :])


def _end_of_statement(text: str, position: int) -> int:
    """A `%` that starts a line inside brackets or a string is no magic."""
    depth = 0
    for token in _TOKEN.finditer(text, position):
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif token[0] in (")", "]", "}"):
            depth -= 1
        elif token[0][0] in "\r\n" and depth <= 0:
            return token.end()
    return len(text)


def _blank(text: str) -> str:
    return re.sub(r"[^\r\n]", " ", text)


def _parses(statement: str) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            ast.parse(statement.strip())
    except (SyntaxError, ValueError):
        return False
    return True
