import json
import os
import random
import signal
import subprocess
import sys

import pytest

from devfix.common.errors import DevfixError
from devfix.source.patching import file_patch, patched_files, read_source, unified_patch, write_files
from devfix.source.text import Edit

FILES = {
    "lf.py": b"a = 1\nx = OLD\n",
    "crlf.py": b"a = 1\r\nx = OLD\r\nb = 2\r\n",
    "cr.py": b"a = 1\rx = OLD\rb = 2\r",
    "mixed.py": b"a = 1\r\nx = OLD\nb = 2\rc = 3\r\n",
    "bom.py": b"\xef\xbb\xbfx = OLD\n",
    "latin.py": b"# -*- coding: latin-1 -*- caf\xe9\nx = '\xe9\x85', OLD\n",
    "latin_cr.py": b"#!/bin/python\r# coding: latin-1\rx = '\xe9', OLD\r",
    "not_a_coding_line.py": "# a\r# b\r# coding: latin-1\rx = 'é', OLD\r".encode(),
    "tabs.py": b"\x0c\nif 1 :\n\tx = OLD  # why \t\n\x0cy = 2\n",
    "unended.py": b"a = 1\nx = OLD",
    "wide.py": "x = '日本😀\u2028', OLD\n".encode(),
    "my models/café bar.py": b"x = OLD\n",
    'odd "name"\t\\.py': b"x = OLD\n",
    "looks_like_a_patch.py": b"'''\n--- a/x\n+++ b/x\n@@ -1 +1 @@\n'''; x = OLD\n",
}
PATCH_TOOLS = [["git", "apply"], ["patch", "-p1", "--batch"]]


def create(root, files):
    for name, data in files.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_bytes(data)


def contents(root):
    files = (path for path in root.rglob("*") if path.is_file() and ".git" not in path.parts)
    return {path.relative_to(root).as_posix(): path.read_bytes() for path in files}


def renamed(files):
    return {name: data.replace(b"OLD", b"NEWER") for name, data in files.items()}


def renaming(root, paths):
    sources = {path: read_source(root, path) for path in paths}
    starts = {path: source.text.index("OLD") for path, source in sources.items()}
    return sources, [Edit(path, start, start + 3, "NEWER") for path, start in starts.items()]


def apply_with(tool, root, patch):
    subprocess.run(["git", "init", "-q"], cwd=root, check=True)
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull}
    result = subprocess.run(tool, cwd=root, input=patch, capture_output=True, env=environment)
    assert result.returncode == 0, result


def test_every_byte_outside_an_edit_survives(tmp_path):
    create(tmp_path, FILES)
    sources, edits = renaming(tmp_path, FILES)
    assert sources["not_a_coding_line.py"].encoding == "utf-8"
    assert patched_files(tmp_path, sources, edits) == renamed(FILES)
    assert contents(tmp_path) == FILES
    assert sorted(write_files(tmp_path, sources, edits)) == sorted(FILES)
    assert contents(tmp_path) == renamed(FILES)


@pytest.mark.parametrize("tool", PATCH_TOOLS, ids=lambda tool: tool[0])
def test_the_patch_gives_the_same_bytes(tmp_path, tool):
    create(tmp_path, FILES)
    (tmp_path / "link.py").symlink_to("lf.py")
    patch = unified_patch(tmp_path, *renaming(tmp_path, {*FILES, "link.py"} - {"lf.py"}))
    apply_with(tool, tmp_path, b"# unsafe: a label\n" + patch)
    assert (tmp_path / "link.py").is_symlink()
    assert contents(tmp_path) == renamed(FILES | {"link.py": FILES["lf.py"]})


@pytest.mark.parametrize("tool", PATCH_TOOLS, ids=lambda tool: tool[0])
def test_patches_between_random_files_apply(tmp_path, tool):
    rng = random.Random(0)
    pieces = [b"\n", b"\n", b"\r\n", b"\r", b"\x0c", b"\t", b" ", b"a", b"b", b"\xe9", b"-- ", b"\\"]
    before, after = {}, {}
    for number in range(300):
        old = rng.choices(pieces, k=rng.randint(1, 60))
        new = list(old)
        for _ in range(rng.randint(1, 3)):
            start = rng.randint(0, len(new))
            new[start : start + rng.randint(0, 3)] = rng.choices(pieces, k=rng.randint(0, 3))
        before[f"{number}.py"], after[f"{number}.py"] = b"".join(old), b"".join(new)
    create(tmp_path, before)
    apply_with(tool, tmp_path, b"".join(file_patch(name, before[name], after[name]) for name in before))
    assert contents(tmp_path) == after


def test_cells_of_one_notebook_are_written_together(tmp_path):
    cells = [{"cell_type": "code", "source": ["%time 1\n", "x = OLD"], "outputs": []}] * 2
    files = {"n.ipynb": json.dumps({"nbformat": 4, "cells": cells}, indent=1).encode()}
    create(tmp_path, files)
    assert write_files(tmp_path, *renaming(tmp_path, ["n.ipynb#1", "n.ipynb#2"])) == ["n.ipynb"]
    assert contents(tmp_path) == renamed(files)


def test_modes_and_symlinks_are_kept_and_the_time_moves_on(tmp_path):
    create(tmp_path, {"real.py": b"x = OLD\n"})
    real, link = tmp_path / "real.py", tmp_path / "link.py"
    link.symlink_to("real.py")
    real.chmod(0o751)
    os.utime(real, (1, 1))
    assert write_files(tmp_path, *renaming(tmp_path, ["link.py", "real.py"])) == ["real.py"]
    assert link.is_symlink()
    assert (real.read_bytes(), real.stat().st_mode & 0o777) == (b"x = NEWER\n", 0o751)
    assert real.stat().st_mtime > 1


@pytest.mark.parametrize("now", [b"x = OLD \n", b"x = OLD\r\n", b"\xef\xbb\xbfx = OLD\n"])
def test_one_changed_file_stops_all_writing(tmp_path, now):
    create(tmp_path, {"a.py": b"x = OLD\n", "b.py": b"x = OLD\n"})
    plan = renaming(tmp_path, ["a.py", "b.py"])
    create(tmp_path, {"b.py": now})
    with pytest.raises(DevfixError, match=r"b\.py has changed since it was traced"):
        write_files(tmp_path, *plan)
    assert contents(tmp_path) == {"a.py": b"x = OLD\n", "b.py": now}


def test_files_outside_the_root_are_refused(tmp_path):
    create(tmp_path, {"outside.py": b"x = OLD\n", "project/inside.py": b""})
    root = tmp_path / "project"
    (root / "link.py").symlink_to("../outside.py")
    source = read_source(tmp_path, "outside.py")
    for path in "../outside.py", str(tmp_path / "outside.py"), "link.py":
        with pytest.raises(DevfixError, match="outside the project"):
            write_files(root, {path: source}, [Edit(path, 0, 1, "y")])
    assert (tmp_path / "outside.py").read_bytes() == b"x = OLD\n"


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (None, "cannot read m.py: No such file"),
        (b"x = '\xe9'\n", "cannot decode m.py"),
        (b"# coding: nonsense\n", "unknown encoding"),
        (b"# coding: cp932\n'\xee\xef'\n'\xfa\x40'\n", "without changing other bytes"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, data, message):
    create(tmp_path, {"m.py": data} if data else {})
    with pytest.raises(DevfixError, match=message):
        read_source(tmp_path, "m.py")


@pytest.mark.parametrize("call", ["fsync", "replace"])
def test_a_failure_at_the_second_file_leaves_both_as_they_were(tmp_path, monkeypatch, call):
    files = {"a.py": b"x = OLD\n", "b.py": b"y = OLD\n"}
    create(tmp_path, files)
    real, calls = getattr(os, call), []

    def fail_once(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")
        real(*arguments)

    monkeypatch.setattr(os, call, fail_once)
    with pytest.raises(
        DevfixError, match=r"cannot write b\.py: No space left on device; no file was changed"
    ):
        write_files(tmp_path, *renaming(tmp_path, files))
    assert contents(tmp_path) == files


def test_ctrl_c_between_two_files_does_not_split_the_write(tmp_path, monkeypatch):
    files = {"a.py": b"x = OLD\n", "b.py": b"y = OLD\n"}
    create(tmp_path, files)
    real = os.replace
    monkeypatch.setattr(os, "replace", lambda *names: (real(*names), signal.raise_signal(signal.SIGINT)))
    write_files(tmp_path, *renaming(tmp_path, files))
    assert contents(tmp_path) == renamed(files)


STOPPED_WHILE_WRITING = """
import os, pathlib, signal, sys, threading, time
from devfix.source.text import Edit
from devfix.source.patching import read_source, write_files

def replace_and_stop(*names, replace=os.replace):
    replace(*names)
    for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
        os.kill(os.getpid(), number)
    time.sleep(0.05)

def write():
    root, names = pathlib.Path.cwd(), ["a.py", "b.py"]
    sources = {name: read_source(root, name) for name in names}
    print(write_files(root, sources, [Edit(name, 4, 7, "NEWER") for name in names]), flush=True)

os.replace = replace_and_stop
thread = threading.Thread(target=write)
(thread.start(), thread.join()) if sys.argv[1] == "other" else write()
os.kill(os.getpid(), signal.SIGTERM)
"""


@pytest.mark.parametrize("thread", ["main", "other"])
def test_no_signal_splits_the_write_or_loses_its_report(tmp_path, thread):
    files = {"a.py": b"x = OLD\n", "b.py": b"y = OLD\n"}
    create(tmp_path, files)
    command = [sys.executable, "-c", STOPPED_WHILE_WRITING, thread]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert contents(tmp_path) == renamed(files)
    # The last signal shows that they work again afterwards.
    assert (result.stdout, result.returncode) == ("['a.py', 'b.py']\n", -signal.SIGTERM)


@pytest.mark.parametrize("error", [MemoryError(), OSError(28, "No space left on device")], ids=repr)
def test_undoing_needs_no_room_and_follows_any_error(tmp_path, monkeypatch, error):
    files = {"a.py": b"x = OLD\n", "b.py": b"y = OLD\n"}
    create(tmp_path, files)
    real = os.replace

    def fail(*_):
        raise error

    def replace(source, target):
        monkeypatch.setattr(os, "fsync", fail)
        (fail if target.name == "b.py" else real)(source, target)

    monkeypatch.setattr(os, "replace", replace)
    with pytest.raises((MemoryError, DevfixError)):
        write_files(tmp_path, *renaming(tmp_path, files))
    assert contents(tmp_path) == files
