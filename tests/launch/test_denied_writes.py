"""What the shadow folder cannot catch, the system denies."""

import os
import sys
from pathlib import Path

import pytest

from devfix.launch.caches import download_caches
from devfix.launch.output import denied_write
from devfix.runtime.shadow import confinement
from devfix.trace.records import Notice

needs_confinement = pytest.mark.skipif(not confinement.available(), reason="no Landlock or sandbox-exec")


@needs_confinement
def test_shell_commands_change_nothing_and_each_path_is_reported(project, tmp_path):
    for name in ("model.pt", "old.log", "data.csv"):
        project.write(name, "precious")
    outside = tmp_path / "outside.txt"
    before = project.snapshot()
    script = (
        f"echo x > model.pt; rm old.log; touch {outside}; ln data.csv $TMPDIR/link; echo x >> $TMPDIR/link"
    )

    notices = project.trace("--", "sh", "-c", script).all(Notice)

    assert project.snapshot() == before
    assert not outside.exists()
    for path in ("model.pt", "old.log", outside):
        assert any(n.kind == "denied-write" and f"a write to {path} " in n.message for n in notices)


@needs_confinement
def test_devices_and_download_caches_stay_writable(project, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    for name in ("XDG_CACHE_HOME", "HF_HOME"):
        monkeypatch.delenv(name, raising=False)
    script = "echo > /dev/null && echo > $TMPDIR/x && echo weights > ~/.cache/huggingface/model"
    assert project.trace("--", "sh", "-c", script).succeeded
    kept = {str(path.relative_to(tmp_path / "home")) for path in (tmp_path / "home").rglob("*")}
    assert kept == {".cache", ".cache/huggingface", ".cache/huggingface/model"}


def test_a_cache_that_overlaps_the_project_or_the_temporary_folder_is_not_writable(
    project, tmp_path, monkeypatch
):
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    variables = {"HF_HOME": str(tmp_path), "TORCH_HOME": "models", "TRITON_CACHE_DIR": "/tmp"}
    with download_caches(project.root, project.root, variables) as caches:
        assert caches.folders
        assert all(Path(cache).is_relative_to(tmp_path / "home") for cache in caches.folders)
    assert os.listdir(tmp_path) == ["project"]


@pytest.mark.skipif(sys.platform != "linux", reason="hides Landlock")
def test_without_landlock_the_user_is_told_first_and_python_is_still_shadowed(project, monkeypatch, capsys):
    # An existing sitecustomize runs in the server, before it looks for Landlock.
    hide = "from devfix.runtime.shadow import confinement\nconfinement._landlock_version = lambda: 0"
    monkeypatch.setenv("PYTHONPATH", str(project.write("site/sitecustomize.py", hide).parent))
    project.write("main.py", "open('new.txt', 'w').close()\nprint('ran')")
    trace = project.trace("main.py")
    warning, ran = capsys.readouterr().err.splitlines()
    assert "neither Landlock nor sandbox-exec" in warning
    assert ran == "ran"
    assert [notice.kind for notice in trace.all(Notice)] == ["unprotected"]
    assert not (project.root / "new.txt").exists()


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("bash: line 1: out/a.txt: Permission denied", "out/a.txt"),
        ("sh: 1: cannot create my log.txt: Permission denied", "my log.txt"),
        ("mv: cannot move 'a' to 'b': Permission denied", "b"),
        ("PermissionError: [Errno 13] Permission denied: 'x.sock'", "x.sock"),
        ("OSError: Failed to open local file 'a.arrow'. Detail: [errno 13] Permission denied", "a.arrow"),
        ("rm: a.pt: Operation not permitted", "a.pt"),
        ("git@example.com: Permission denied (publickey).", None),
    ],
)
def test_the_path_is_read_from_the_message(line, path, tmp_path):
    notice = denied_write(line, tmp_path)
    assert (notice and notice.message.removeprefix("a write to ").partition(" was denied")[0]) == path


def test_the_macos_profile_quotes_its_folders():
    assert confinement.sandbox_profile(["/dev", '/a "b"\\c']).endswith(
        '(deny file-write*) (allow file-write* (subpath "/dev") (subpath "/a \\"b\\"\\\\c"))'
    )
