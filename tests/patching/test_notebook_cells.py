import ast
import difflib
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devfix.common.errors import DevfixError
from devfix.source import ipynb
from devfix.source.patching.notebook import mask_magics, read_cell, replace_cells


def notebook(*sources, **layout):
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["# Größe"]}]
    decoy = {"output_type": "stream", "source": ["x = 1\n"], "text": ['"source": [\n']}
    cells += [{"cell_type": "code", "outputs": [decoy], "source": source} for source in sources]
    return json.dumps({"metadata": {"cells": []}, "cells": cells, "nbformat": 4}, **layout).encode()


@pytest.mark.parametrize(
    "text",
    [
        "x = (7\n     % 2)\n",
        "x = 7 \\\n%y\n",
        "s = '''\n%time f()\n!ls\n'''\n",
        "same = (a\n!= b)\n",
        "a %= b\n# why?\n",
        "f(x=\n%y",  # A broken edit must stay broken.
        "import torch\n%%time\nf()\n",  # IPython takes a cell magic only on the first line.
        "cd = 1",
    ],
)
def test_python_is_not_masked(text):
    assert mask_magics(text) == text


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("%matplotlib inline\nx = 1", "0\nx = 1"),
        ("if x:\r\n    !ls é 'open\r\ny = 2", "if x:\n    0\ny = 2"),
        ("!pip install a \\\n   b\ny = 2\n", "0\ny = 2"),
        ("a, b = !ls\nc = %env HOME\n", "a, b = 0\nc = 0"),
        ("torch.cat?\n??len\n", "0\n0"),
        ("%time y = f(x)\n", "pass\ny = f(x)"),
        ("y = %time f(x)", "y = f(x)"),
        ("%timeit -n 10 -r1 -q f(x)", "pass\nf(x)"),
        ("%time for x in y: f(x)", "0"),
        ("\n%%time\n!ls\ny = f(x)", "0\ny = f(x)"),
        ("%%bash\nfor f in *; do echo $f; done", ""),
        ("pip install torch", ""),
    ],
)
def test_magics_are_masked_in_place(text, code):
    masked = mask_magics(text)
    assert ast.unparse(ast.parse(masked)) == code
    assert [len(line) for line in masked.splitlines()] == [len(line) for line in text.splitlines()]
    if "f(x)" in code:
        assert masked.index("f(x)") == text.index("f(x)")


@pytest.mark.parametrize("newline", [b"\n", b"\r\n"])
@pytest.mark.parametrize("ensure_ascii", [True, False])
def test_only_the_edited_lines_change(newline, ensure_ascii):
    before = notebook(["x = 1\n", "path = 'é/b'\n", "y = 2"], ["z = 3"], indent=1, ensure_ascii=ensure_ascii)
    before = b"\xef\xbb\xbf" + before.replace(b"/b", b"\\/b").replace(b"\n", newline)
    after = replace_cells(before, {2: "x = 5\npath = 'é/b'\ny = 2", 3: "w = 0\nz = 3"})
    diff = difflib.diff_bytes(difflib.unified_diff, before.splitlines(True), after.splitlines(True), n=0)
    assert [line for line in diff if line[1:2] == b" "] == [
        b'-    "x = 1\\n",' + newline,
        b'+    "x = 5\\n",' + newline,
        b'+    "w = 0\\n",' + newline,
    ]


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.text('a\n\r"\\é\f]'), st.text('a\n\r"\\é\f]'), st.booleans(), st.sampled_from([None, 1]))
def test_a_replaced_cell_reads_back(old, new, as_lines, indent):
    before = notebook(old.splitlines(True) if as_lines else old, ["other"], indent=indent)
    after = replace_cells(before, {2: new})
    assert (read_cell(after, 2), read_cell(after, 3)) == (new, "other")
    assert replace_cells(before, {2: old}) == before


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"{", "not a notebook"),
        (b"\xff", "not a notebook"),
        (b"[" * 100_000, "not a notebook"),
        (b'{"worksheets": []}', "format 4"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "format 4"),
        (b'{"cells": [], "metadata": {"kernelspec": {"language": "R"}}}', "in R, not Python"),
        (notebook(), "no code cell 1"),
    ],
    ids=range(7),
)
def test_bad_notebooks_are_refused(data, message):
    with pytest.raises(DevfixError, match=message):
        read_cell(data, 1)


def test_a_notebook_over_the_limit_is_refused_unread(tmp_path):
    path = tmp_path / "huge.ipynb"
    with path.open("wb") as file:
        file.truncate(ipynb.MAX_BYTES + 1)
    with pytest.raises(DevfixError, match=r"huge\.ipynb is larger than 256 MiB"):
        ipynb.read_cells(path)
