"""Diffs as users have them. The real `git` and `diff` make them, and no program runs."""

import json
import subprocess

import pytest

from devfix.common.errors import DevfixError
from devfix.source.patching import splice
from devfix.source.patching.diff_files import DiffFiles
from devfix.verify.running.given_patch import GivenPatch

OLD, NEW = b"a = 1\n\nb = 2\nc = 3\n", b"a = 1\n\nb = 20\nc = 3\n"
HUNK = b"@@ -1,4 +1,4 @@\n a = 1\n \n-b = 2\n+b = 20\n c = 3\n"


def after(project, diff, cwd="."):
    return DiffFiles(diff, project.root, project.root / cwd).after


def headed(old, new, hunk=HUNK):
    return f"--- {old}\n+++ {new}\n".encode() + hunk


def git_diff(project, before, changed, *options):
    def git(*words):
        return subprocess.run(["git", *words], cwd=project.root, capture_output=True, check=True).stdout

    def tree(files):
        for path in {*before, *changed}:
            (project.root / path).unlink(missing_ok=True)
        for path, data in files.items():
            project.write(path, data)
        git("add", "-A")
        return git("write-tree").decode().strip()

    git("init")
    new, old = tree(changed), tree(before)
    return git("diff", *options, old, new)


@pytest.mark.parametrize("options", [(), ("--no-prefix",), ("-U0",), ("--no-renames",)], ids=str)
def test_a_git_diff_gives_the_very_bytes(project, options):
    moved = b"".join(b"line%d = 0\n" % each for each in range(20))
    before = {
        "crlf.py": OLD.replace(b"\n", b"\r\n"),
        "bom.py": b"\xef\xbb\xbfa = 1\n",
        "open end.py": b"a = 1",
        "gr\xf6\xdfe.py": b"# coding: latin-1\na = '\xe9'\n",
        "dashes.txt": b"-- a\nb\n",
        "gone.py": b"gone = True\n",
        "old/name.py": moved,
    }
    changed = {
        "crlf.py": NEW.replace(b"\n", b"\r\n"),
        "bom.py": b"\xef\xbb\xbfa = 2\n",
        "open end.py": b"a = 1\nb = 2",
        "gr\xf6\xdfe.py": b"# coding: latin-1\na = '\xe8'\n",
        "dashes.txt": b"++ a\nb\n",
        "new/__init__.py": b"",
        "new/name.py": moved + b"more = 1\n",
    }
    diff = git_diff(project, before, changed, *options)
    assert after(project, diff) == changed | {"gone.py": None, "old/name.py": None}


@pytest.mark.parametrize(
    "diff",
    [
        headed("src/m.py", "src/m.py"),
        headed("m.py", "m.py"),
        headed("m.py.orig\t2024-01-01 10:00:00", "m.py\t2024-01-02 10:00:00"),
        headed("src/m.py", "../elsewhere.py"),
        headed("before/src/m.py", "after/src/m.py"),
        headed("a/link.py", "b/link.py"),
        headed("a/m.py", "b/m.py").replace(b"\n", b"\r\n"),
        headed("a/m.py", "b/m.py").decode().encode("utf-16"),
        headed("a/m.py", "b/m.py", HUNK.replace(b"\n \n", b"\n\n").replace(b"1,4", b"7,4")),
        b"Try this:\n```diff\n" + headed("a/m.py", "b/m.py") + b"```\n- it moves b\n",
        b"Subject: fix\n---\n m.py | 2 +-\n\n" + headed("a/m.py", "b/m.py") + b"-- \n2.40.0\n",
    ],
    ids=range(11),
)
def test_other_spellings_reach_the_same_file(project, diff):
    (project.root / "link.py").symlink_to(project.write("src/m.py", OLD))
    assert after(project, diff, cwd="src") == {"src/m.py": NEW}


def test_a_diff_with_plain_endings_keeps_those_of_the_file_and_its_bom(project):
    project.write("m.py", b"\xef\xbb\xbf" + OLD.replace(b"\n", b"\r\n"))
    assert after(project, headed("m.py", "m.py")) == {"m.py": b"\xef\xbb\xbf" + NEW.replace(b"\n", b"\r\n")}


@pytest.mark.parametrize(
    ("diff", "cause"),
    [
        (b"\n", "is empty"),
        (b"a = 1\n", "no unified diff"),
        (b"diff --git a/m.py b/m.py\nold mode 100644\nnew mode 100755\n", "content of no file"),
        (headed("a/../outside.py", "b/../outside.py"), "outside the project"),
        (headed("a/out.py", "b/out.py"), "outside the project"),
        (headed("/dev/null", "b/../new.py", b"@@ -0,0 +1 @@\n+a\n"), "outside the project"),
        (headed("/dev/null", "b/.git/config", b"@@ -0,0 +1 @@\n+a\n"), "git's own"),
        (headed("/dev/null", "b/m.py", b"@@ -0,0 +1 @@\n+a\n"), "exists already"),
        (headed("a/m.py", "/dev/null", b"@@ -1 +0,0 @@\n-a = 1\n"), "more lines than the patch shows"),
        (headed("a/no.py", "b/no.py"), "no.py, which is not in"),
        (headed("a/done.py", "b/done.py"), "applied already"),
        (headed("a/m.py", "b/m.py", HUNK.replace(b"c = 3", b"c = 4")), "does not apply at m.py:1"),
        (headed("a/m.py", "b/m.py", HUNK[:-8]), "middle of a hunk"),
        (headed("a/m.py", "b/m.py", HUNK + b"+d = 4\n"), "more lines than its header"),
        (headed("a/m.py", "b/m.py", b"@@\n-b = 2\n+b = 3\n"), "line numbers"),
        (b"diff --git a/w.pt b/w.pt\nBinary files a/w.pt and b/w.pt differ\n", "binary"),
        (b"diff --git a/l b/l\nnew file mode 120000\n", "symlink"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_diff_is_refused_with_its_cause(project, diff, cause):
    project.write("m.py", OLD)
    project.write("done.py", NEW)
    (project.root / "out.py").symlink_to(project.write("../outside.py", OLD))
    with pytest.raises(DevfixError, match=cause):
        after(project, diff)


def test_cells_keep_their_numbers_when_one_is_added_above(project):
    def notebook(*cells):
        document = {"cells": [{"cell_type": "code", "source": [each]} for each in cells]}
        return {"n.ipynb": json.dumps(document, indent=1).encode()}

    diff = git_diff(
        project, notebook("x = 1", "f(x, y)", "z"), notebook("x = 1", "new = 0", "f(x.to(d), y)", "z")
    )
    patch = GivenPatch(diff, project.root, project.root)
    assert patch.old_paths == {"n.ipynb#2": "n.ipynb#02", "n.ipynb#3": "n.ipynb#2", "n.ipynb#4": "n.ipynb#3"}
    edits = [each for each in patch.edits if each.path == "n.ipynb#2"]
    assert [each.text for each in edits] == [".to(d)"]
    assert splice(patch.sources["n.ipynb#2"].text, edits) == "f(x.to(d), y)"
