"""Which code a trace shows to have run."""

import ast

import pytest

from devfix.analysis.coverage import Coverage
from devfix.source.text import Edit, Source
from devfix.trace.model import Trace
from devfix.trace.records import Lines, Span, Visit
from devfix.verify.running.positions import in_original_positions


def asked(text, lines):
    """For the name `it`. The trace has `lines`, and each call of `seen` as one of torch."""
    tree = ast.parse(text)
    parents = {child: each for each in ast.walk(tree) for child in ast.iter_child_nodes(each)}
    ancestors = [each for each in parents if getattr(each, "id", "") == "it"]
    while ancestors[-1] in parents:
        ancestors.append(parents[ancestors[-1]])
    visits = [
        Visit(Span("a.py", each.lineno, each.col_offset, each.end_lineno, each.end_col_offset), "cpu")
        for each in parents
        if isinstance(each, ast.Call) and ast.unparse(each.func) == "seen"
    ]
    return Coverage(Trace([*visits, Lines("a.py", tuple(lines))])), ancestors


@pytest.mark.parametrize(
    ("text", "lines", "expected"),
    [
        ("seen()\nfinish()\nit()", [1, 2], False),
        ("seen(); finish(); it()", [1], False),
        ("if seen(): it()", [1], False),
        ("x = it() if flag else 0", [1], False),
        ("x = flag and it()", [1], False),
        ("x = [it() for _ in items]", [1], False),
        ("x = lambda: it()", [1], False),
        ("assert flag, it()", [1], False),
        ("x = seen(lambda: it())", [1], False),
        ("def f():\n    it()", [1], False),
        ("seen()\nit()", [], False),
        ("seen()\nprint(1)\nit()", [1, 2, 3], True),
        ("x = f(\n    it,\n)", [1], True),
        ("x = 1 if it() else 0", [1], True),
        ("x = flag and seen(it)", [1], True),
        ("if flag: seen(it)", [1], True),
        ("def f(x=it):\n    pass", [1], True),
        ("it()\nseen()", [], True),
    ],
)
def test_evaluated(text, lines, expected):
    coverage, ancestors = asked(text, lines)
    assert coverage.evaluated("a.py", ancestors) == expected


@pytest.mark.parametrize(
    ("text", "lines", "expected"),
    [
        ("if flag:\n    it()\nelse:\n    seen()", [1, 4], True),
        ("x = it if flag else 0", [1], True),
        ("if flag:\n    it()", [], True),
        ("if flag:\n    it()", [1, 2], False),
        ("def f():\n    'doc'\n    fail()\n    it()", [1, 3], False),
        ("if flag:\n    seen()\n    it()", [], False),
    ],
)
def test_is_off_path(text, lines, expected):
    coverage, ancestors = asked(text, lines)
    assert coverage.is_off_path("a.py", ancestors) == expected


def test_a_line_that_a_patch_added_stands_for_none_of_the_original():
    text = "if a:\n    b\nelse:\n    c\nd\n"
    edits = [
        Edit("a.py", 0, 0, "import x\n"),
        Edit("a.py", 10, 11, "B"),
        Edit("a.py", 12, 12, "    added\n"),
    ]
    patched = Trace([Lines("a.py", (1, 2, 3, 4, 7))])
    assert in_original_positions(patched, {"a.py": Source(text)}, edits).all(Lines) == [
        Lines("a.py", (1, 2, 5))
    ]
