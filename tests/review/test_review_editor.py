import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devfix.common.errors import DevfixError
from devfix.findings.model import Fix
from devfix.review.editor import drafts_of, edit_drafts, fix_from
from devfix.source.patching import splice
from devfix.source.text import Edit, Source

TEXT = "# coding: latin-1\r\na = 'é'\ry = f(a, b)\r\nz = 1"
SOURCES = {"m.py": Source(TEXT, "iso-8859-1")}
IMPORT = Edit("m.py", TEXT.index("a ="), TEXT.index("a ="), "import torch\r\n", order=-5)
MOVE = Edit("m.py", TEXT.index(", b"), TEXT.index(", b"), ".to(d)")
FIX = Fix("Move a", "safe", (IMPORT, MOVE), verdict="verified")


def edited_by(command, monkeypatch):
    monkeypatch.setenv("VISUAL", command)
    return fix_from(edit_drafts(drafts_of(FIX, SOURCES), SOURCES), FIX, SOURCES)


@pytest.mark.parametrize("command", ["true", "echo >>"])
def test_saving_unchanged_or_with_a_final_newline_keeps_the_fix(command, monkeypatch):
    assert edited_by(command, monkeypatch) is FIX


def test_an_edited_fix_is_unverified_and_still_goes_with_its_neighbours(monkeypatch):
    fix = edited_by("perl -pi -e 's/to.d./cuda()/'", monkeypatch)
    assert not fix.verified
    neighbour = [IMPORT, Edit("m.py", TEXT.index("b)"), TEXT.index("b)") + 1, "c")]
    expected = "# coding: latin-1\r\nimport torch\r\na = 'é'\ry = f(a.cuda(), c)\r\nz = 1"
    assert splice(TEXT, [*fix.edits, *neighbour]) == expected


@pytest.mark.parametrize(
    ("command", "message"), [("false", "ended with status 1"), (": >", "called off"), ("rm", "cannot read")]
)
def test_an_editor_that_gives_nothing_back_is_reported(command, message, monkeypatch):
    with pytest.raises(DevfixError, match=message):
        edited_by(command, monkeypatch)


@settings(derandomize=True, database=None, deadline=None, max_examples=200)
@given(st.text("ab\n", max_size=12), st.text("ab\n", max_size=12), st.sampled_from(["\n", "\r\n", "\r"]))
def test_any_draft_comes_back_exactly_with_the_endings_of_the_file(old, new, ending):
    text, draft = f"first\n{old}".replace("\n", ending), f"first\n{new}"
    fix = fix_from({"m.py": draft}, Fix("", "safe", (Edit("m.py", 0, 0, "#"),)), {"m.py": Source(text)})
    assert splice(text, fix.edits) == draft.replace("\n", ending)
