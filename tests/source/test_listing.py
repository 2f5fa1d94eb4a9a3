"""Which files are the project's, and what a limit leaves out."""

import json
import subprocess

import pytest

from devfix.source import listing
from devfix.source.listing import CODE, is_ignored, list_files, read_untraced
from devfix.source.ownership import is_vendored


def write(root, *paths, text=""):
    for path in paths:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)


def make_repository(root, ignored=""):
    subprocess.run(["git", "init", "-q", root], check=True)
    write(root, ".gitignore", text=ignored)


@pytest.mark.parametrize("has_git", [False, True])
def test_only_the_projects_own_files_are_listed(tmp_path, has_git):
    own = ["a/b/c/deep.py", "demo.ipynb", "main.py"]
    write(tmp_path, *own, "notes.txt", ".hidden.py", ".cache/x.py", "node_modules/x.py", "nested/x.py")
    write(
        tmp_path,
        "env/pyvenv.cfg",
        "env/x.py",
        "conda/conda-meta/history",
        "conda/x.py",
        "a/site-packages/x.py",
    )
    make_repository(tmp_path / "nested")
    (tmp_path / "link.py").symlink_to("main.py")
    (tmp_path / "a/loop").symlink_to(tmp_path)
    if has_git:
        make_repository(tmp_path)
    assert list_files(tmp_path, CODE) == (own, [])


def test_what_git_ignores_is_listed_only_on_request(tmp_path):
    write(tmp_path, "main.py", "out/a.py", "out/below/b.py")
    make_repository(tmp_path, "out/\n")
    assert is_ignored(tmp_path, "out") and not is_ignored(tmp_path, "src")
    assert list_files(tmp_path, CODE).paths == ["main.py"]
    assert list_files(tmp_path, CODE, folders=["out"]).paths == ["main.py", "out/a.py"]
    assert list_files(tmp_path, CODE, trees=["out"]).paths == ["main.py", "out/a.py", "out/below/b.py"]


def test_vendored_folders(tmp_path):
    make_repository(tmp_path / "clone")
    names = ["third_party", "clone", "models", "external_loss"]
    assert [each for each in names if is_vendored(tmp_path / each)] == ["third_party", "clone"]


def test_all_code_that_did_not_run_is_read(tmp_path):
    write(tmp_path, "main.py", "tools/reports/report.py")
    notebook = json.dumps({"cells": [{"cell_type": "code", "source": "x = 1"}]})
    write(tmp_path, "demo.ipynb", "ran.ipynb", text=notebook)
    found = read_untraced(tmp_path, ["main.py", "ran.ipynb#1"])
    assert set(found.sources) == {"tools/reports/report.py", "demo.ipynb#1"}
    assert found.unread == {}


def test_a_traces_paths_lead_nowhere_outside_the_root(tmp_path):
    write(tmp_path, "root/main.py", "beside/other.py")
    found = read_untraced(tmp_path / "root", ["../beside/x.py", f"{tmp_path}/beside/y.py"])
    assert [*found.sources, *found.unread] == ["main.py"]


def test_the_nearest_files_are_read_and_the_rest_are_named(tmp_path):
    write(
        tmp_path, "z/y/main.py", "z/y/beside.py", *(f"a/{index:03}.py" for index in range(listing.MAX_FILES))
    )
    found = read_untraced(tmp_path, ["z/y/main.py"])
    assert len(found.sources) == listing.MAX_FILES and "z/y/beside.py" in found.sources
    assert list(found.unread) == [f"a/{listing.MAX_FILES - 1}.py"]


def test_files_that_cannot_be_read_are_named(tmp_path):
    write(tmp_path, "large.py", text="#" * (listing.MAX_BYTES + 1))
    write(tmp_path, "damaged.ipynb", "line\nbreak.py")
    (tmp_path / "binary.py").write_bytes(b"\n\n\xff")
    found = read_untraced(tmp_path, [])
    assert not found.sources
    assert set(found.unread) == {"large.py", "damaged.ipynb", "line\nbreak.py", "binary.py"}


def test_a_data_set_is_not_looked_through_and_is_named(tmp_path):
    write(tmp_path, "other.py", *(f"data/{index}.png" for index in range(listing.MAX_ENTRIES + 1)))
    for index in range(listing.MAX_FOLDERS):
        (tmp_path / f"runs/{index:04}").mkdir(parents=True)
    found = read_untraced(tmp_path, [])
    assert list(found.sources) == ["other.py"]
    assert {"data", f"runs/{listing.MAX_FOLDERS - 1:04}"} <= set(found.unread)
    assert list_files(tmp_path, CODE).unfinished == []
