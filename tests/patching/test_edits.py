import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devfix.common.errors import DevfixError
from devfix.source.patching import apply_edits, line_replacements, splice, split_lines
from devfix.source.text import Edit, Source


def edit(start, end, text, order=0):
    return Edit("m.py", start, end, text, order)


def test_no_edit_changes_nothing_even_in_a_file_that_does_not_parse():
    assert apply_edits(Source("def (\r"), []) == "def (\r"


@pytest.mark.parametrize(
    ("edits", "message"),
    [
        ([edit(6, 9, "a"), edit(8, 11, "b")], "overlap at m.py:2"),
        ([edit(6, 9, "a"), edit(7, 7, "b")], "overlap at m.py:2"),
        ([edit(6, 7, "a"), edit(6, 7, "b")], "overlap at m.py:2"),
        ([edit(11, 13, "")], "outside the text"),
        ([edit(-1, 0, "")], "outside the text"),
        ([edit(3, 2, "")], "outside the text"),
        ([edit(10, 10, "(")], "does not parse: .* on line 2"),
        ([edit(6, 6, "return ")], "does not parse"),
        ([edit(6, 6, "from __future__ import annotations\n")], "does not parse"),
        ([edit(6, 6, "\0")], "does not parse"),
    ],
)
def test_bad_edits_are_refused(edits, message):
    with pytest.raises(DevfixError, match=message):
        apply_edits(Source("x = 1\ny = 2\n"), edits)


@pytest.mark.parametrize("inserted", ["import os\nimport re\n", "# \N{GREEK SMALL LETTER PI}\n"])
def test_edits_that_would_break_the_encoding_are_refused(inserted):
    with pytest.raises(DevfixError, match="encoding, iso-8859-1"):
        apply_edits(Source("# coding: latin-1\nname = 'é'\n", "iso-8859-1"), [edit(0, 0, inserted)])


def test_nested_wraps_and_a_replacement_inside_them_compose_in_any_order():
    edits = [
        edit(4, 4, "outer(", order=-2),
        edit(4, 4, "inner(", order=-1),
        edit(4, 5, "z"),
        edit(5, 5, ")", order=1),
        edit(5, 5, ").to(d)", order=2),
        edit(8, 9, "w"),
    ]
    for given_order in edits, edits[::-1]:
        assert apply_edits(Source("x = a + b"), given_order) == "x = outer(inner(z)).to(d) + w"


def test_an_edit_that_two_fixes_share_is_made_once():
    assert apply_edits(Source("x\n"), [edit(0, 0, "import torch\n")] * 2) == "import torch\nx\n"


def test_syntax_newer_than_this_python_can_be_edited_but_not_broken():
    source = Source("def first[T](xs: list[T]):\n    return xs\n")
    end = len(source.text) - 1
    assert apply_edits(source, [edit(end, end, "[0]")]).endswith("xs[0]\n")
    with pytest.raises(DevfixError, match="does not parse"):
        apply_edits(source, [edit(end, end, "[0")])


def test_a_cell_may_hold_magics_and_await():
    source = Source("%time f()\nawait g(x)")
    assert apply_edits(source, [Edit("n.ipynb#2", 18, 19, "y")]) == "%time f()\nawait g(y)"
    with pytest.raises(DevfixError, match="does not parse"):
        apply_edits(source, [Edit("n.ipynb#2", 18, 19, "(")])


def test_only_lf_crlf_and_cr_end_a_line():
    assert split_lines("a\f\x85\u2028b\r\nc\rd\ne") == ["a\f\x85\u2028b\r\n", "c\r", "d\n", "e"]


@pytest.mark.parametrize(
    ("edits", "expected"),
    [
        ([edit(2, 3, "b")], []),
        ([edit(2, 2, "new\n")], [(2, 2, "new\nb\n")]),
        ([edit(2, 4, "")], [(2, 2, "")]),
        ([edit(3, 4, "")], [(2, 3, "bc\n")]),
        ([edit(2, 2, "("), edit(3, 3, ")")], [(2, 2, "(b)\n")]),
        ([edit(0, 1, "A"), edit(2, 3, "B")], [(1, 1, "A\n"), (2, 2, "B\n")]),
        ([edit(6, 6, "d\n")], [(3, 3, "c\nd\n")]),
    ],
)
def test_line_replacements_are_no_wider_than_needed(edits, expected):
    replacements = line_replacements({"m.py": Source("a\nb\nc\n")}, edits)
    assert [(each.line, each.end_line, each.new) for each in replacements] == expected


@st.composite
def texts_with_edits(draw):
    pieces = st.text("ab\n\r\f\té", max_size=4)
    text, expected, edits = "", "", []
    for order, (kept, old, new) in enumerate(draw(st.lists(st.tuples(pieces, pieces, pieces), max_size=5))):
        text += kept + old
        expected += kept + new
        edits.append(edit(len(text) - len(old), len(text), new, order))
    tail = draw(pieces)
    return text + tail, draw(st.permutations(edits)), expected + tail


@settings(derandomize=True, database=None, deadline=None, max_examples=300)
@given(texts_with_edits(), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_splicing_and_replacing_lines_both_give_the_expected_bytes(case, encoding):
    text, edits, expected = case
    assert splice(text, edits) == expected

    *ended, last = text.encode(encoding).split(b"\n")
    lines = [line + b"\n" for line in ended] + [last]
    previous = len(lines) + 1
    for each in reversed(line_replacements({"m.py": Source(text, encoding)}, edits)):
        assert each.line <= each.end_line < previous
        assert b"".join(lines[each.line - 1 : each.end_line]) == each.old.encode()
        lines[each.line - 1 : each.end_line] = [each.new.encode()]
        previous = each.line
    assert b"".join(lines) == expected.encode(encoding)
