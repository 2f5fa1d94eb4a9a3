"""The shadow folder, for programs that use only Python's own file functions."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from devfix.runtime.sandbox.files.overlay import MAX_COPY_BYTES
from devfix.trace.records import Notice

PROGRAMS = Path(__file__).parent / "programs"


def run(project, source, **options):
    """As a command, so that torch is not preloaded for a program that never imports it."""
    project.write("main.py", source)
    return project.trace("--", sys.executable, "main.py", **options)


def test_random_operations_give_what_they_give_on_real_files(project, capsys):
    shutil.copy(PROGRAMS / "random_file_operations.py", project.root / "main.py")
    for seed in range(40):
        for path in ("a/a/a", "a/b", "b", "c/c/b"):
            project.write(f"trees/{seed}/{path}", f"old {path}")
        (project.root / f"trees/{seed}/c/a").mkdir()
        (project.root / f"trees/{seed}/link").symlink_to("a")
    before = project.snapshot()

    assert project.trace("--", sys.executable, "main.py", "trees").succeeded
    assert project.snapshot() == before
    assert capsys.readouterr().err.splitlines() == project.python("main.py", "trees").stdout.splitlines()


def test_each_run_starts_from_the_same_state_and_nothing_is_left(project, tmp_path, monkeypatch, capsys):
    temporary = tmp_path / "tmp"
    temporary.mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    project.write("epoch.txt", "1")
    project.write(
        "main.py",
        f"""
        import os, pathlib, tempfile
        epoch = pathlib.Path("epoch.txt")
        epoch.write_text(epoch.read_text() + "1")
        print(epoch.read_text(), os.listdir(tempfile.gettempdir()))
        tempfile.mkdtemp()
        open({str(temporary / "outside.log")!r}, "x").close()
        """,
    )
    with project.launcher("--", sys.executable, "main.py") as launcher:
        assert launcher.run().succeeded
        assert launcher.run().succeeded
    assert capsys.readouterr().err == "11 []\n" * 2
    assert project.read("epoch.txt") == "1"
    assert os.listdir(temporary) == []


def test_standard_library_writers_work_and_change_nothing(project):
    project.write("data.bin", b"0123")
    project.write("log.txt", "old\n")
    project.python("-c", "import sqlite3; c = sqlite3.connect('runs.db'); c.execute('create table t(x)')")
    project.write("main.py", (PROGRAMS / "standard_writers.py").read_text())
    before, modified = project.snapshot(), (project.root / "data.bin").stat()

    assert project.trace("--", sys.executable, "main.py").succeeded
    assert project.snapshot() == before
    now = (project.root / "data.bin").stat()
    assert (now.st_mode, now.st_mtime_ns, now.st_nlink) == (modified.st_mode, modified.st_mtime_ns, 1)


def test_big_data_is_read_renamed_and_removed_without_a_copy(project):
    with open(project.write("data/big.bin", b""), "wb") as file:
        file.truncate(8 * MAX_COPY_BYTES)
    trace = run(
        project,
        f"""
        import json, os, shutil
        import numpy
        array = numpy.memmap("data/big.bin")
        array[0] = 7
        os.rename("data", "moved")
        os.link("moved/big.bin", "backup.bin")
        os.utime("backup.bin")
        assert array[0] == 7 and os.path.getsize("backup.bin") == {8 * MAX_COPY_BYTES}
        shutil.rmtree("moved")
        shadow = json.loads(os.environ["DEVFIX_SETTINGS"])["shadow_folder"]
        assert int(os.popen(f"du -sk {{shadow}}").read().split()[0]) < 1024
        """,
    )
    assert trace.succeeded
    with open(project.root / "data/big.bin", "rb") as file:
        assert file.read(1) == b"\0"


def test_a_change_to_a_file_too_big_to_copy_is_denied_by_name(project):
    big = project.write("big.bin", b"")
    if os.system(f"cp --reflink=always {big} {big}.clone 2>/dev/null") == 0:
        pytest.skip("this file system copies for free")
    os.truncate(big, MAX_COPY_BYTES + 1)
    trace = run(project, 'open("big.bin", "ab").write(b"x")')
    assert not trace.succeeded
    assert any(str(big) in notice.message for notice in trace.all(Notice) if notice.kind == "denied-write")
    assert big.stat().st_size == MAX_COPY_BYTES + 1


def test_the_two_options_turn_it_all_off(project, capsys):
    source = """
        import os
        open("new.txt", "w").write("python")
        os.system("echo shell > shell.txt")
        print(os.environ.get("WANDB_MODE"))
    """
    assert run(project, source, allow_writes=True, allow_network=["*"]).succeeded
    assert (project.read("new.txt"), project.read("shell.txt")) == ("python", "shell\n")
    assert capsys.readouterr().err == f"{os.environ.get('WANDB_MODE')}\n"
