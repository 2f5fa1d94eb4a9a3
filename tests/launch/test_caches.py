"""A real cache gains only complete downloads. What a run prepares is shared only with later runs."""

import hashlib
import sys

import pytest

from devfix.config import load_options
from devfix.launch.caches import find_caches
from devfix.pipeline import Fixer
from devfix.trace.records import Visit


@pytest.fixture
def cache(tmp_path, monkeypatch):
    for name in "HF_HOME", "HF_HUB_CACHE", "TORCH_HOME", "TORCH_EXTENSIONS_DIR":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def files_in(folder):
    return {str(each.relative_to(folder)): each.read_text() for each in folder.rglob("*") if each.is_file()}


def put(file, text):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(text)


PRELUDE = """
import os, shutil, sys, urllib.request
from pathlib import Path

os.chdir(os.path.dirname(os.environ["XDG_CACHE_HOME"]))

def put(name, text):
    Path("cache", name).parent.mkdir(parents=True, exist_ok=True)
    Path("cache", name).write_text(text)
"""
DOWNLOADS = """
def fetch(name):
    response = urllib.request.urlopen(f"{sys.argv[1]}/{name}")
    return b"".join(iter(lambda: response.read(4), b"")).decode()

for name in "new.pt", "old.pt", "truncated.pt":
    put(f"torch/hub/checkpoints/{name}", fetch(name))
put("torch/hub/checkpoints/trained.pt", "cut short")
put("torch/hub/checkpoints/empty.pt", fetch("moved")[:0])
put("torch/hub/checkpoints/half.pt", fetch("partial.pt"))
put("torch/data/archive.tar", fetch("archive.tar"))
shutil.rmtree("cache/huggingface/runs")

repository = "huggingface/hub/models--team--model"
for name, blob, text in ("whole", sys.argv[2], "weights"), ("partial", "0" * 64, "wei"):
    put(f"{repository}/blobs/{blob}", text)
    os.makedirs(f"cache/{repository}/snapshots/abc", exist_ok=True)
    os.symlink(f"../../blobs/{blob}", f"cache/{repository}/snapshots/abc/{name}")
put(f"{repository}/refs/main", "abc")
put(f"{repository}/refs/other", "def")
os.system("echo kernel > $TRITON_CACHE_DIR; echo x > cache/torch/hub/checkpoints/old.pt")
"""


def test_only_complete_downloads_are_added_and_nothing_is_replaced(project, cache, service):
    before = {"torch/hub/checkpoints/old.pt": "mine", "huggingface/runs/model.bin": "trained"}
    for name, text in before.items():
        put(cache / name, text)
    blob = hashlib.sha256(b"weights").hexdigest()
    project.write("main.py", PRELUDE + DOWNLOADS)

    project.trace("--", sys.executable, "main.py", service.url, blob)

    repository = "huggingface/hub/models--team--model"
    assert files_in(cache) == before | {
        "torch/hub/checkpoints/new.pt": "/new.pt",
        f"{repository}/blobs/{blob}": "weights",
        f"{repository}/snapshots/abc/whole": "weights",
        f"{repository}/refs/main": "abc",
    }
    assert not (cache / repository / "snapshots/abc/partial").is_symlink()


PREPARES = """
import time, torch

print("found", os.listdir("cache/huggingface/data"))
if not os.path.exists("cache/huggingface/data/tokens"):
    put("huggingface/data/tokens/shard", "whole")
assert Path("cache/huggingface/data/tokens/shard").read_text() == "whole"
put("huggingface/data/features/first", "")
time.sleep(0.05)
weight = torch.ones(1, requires_grad=True)
torch.optim.SGD([weight]).step()
put("huggingface/data/features/second", "")
put("huggingface/data/checkpoint", "")
"""


def test_later_runs_get_only_what_was_finished_before_training(project, cache, capsys):
    (cache / "huggingface/data").mkdir(parents=True)
    project.write("main.py", PRELUDE + PREPARES)
    with project.launcher("main.py") as launcher:
        assert launcher.run().succeeded and launcher.run().succeeded
        launcher.prepared.forget()
        assert launcher.run().succeeded
    assert capsys.readouterr().err.splitlines() == ["found []", "found ['tokens']", "found []"]
    assert not files_in(cache)


def test_a_fix_in_the_code_that_prepares_data_is_run_and_not_skipped(project, cache):
    project.write(
        "main.py",
        """
        import os, time, torch
        file = os.environ["XDG_CACHE_HOME"] + "/torch/features.pt"
        if os.path.exists(file):
            features = torch.load(file).cuda()
        else:
            features = torch.ones(2)
            os.makedirs(os.path.dirname(file), exist_ok=True)
            torch.save(features + 0, file)
            time.sleep(0.05)
        print(torch.ones(2).cuda() + features)
        """,
    )
    records = []
    with Fixer(["main.py"], load_options(project.root, gpus=1), on_record=records.append) as fixer:
        [finding] = fixer.report().findings
    assert finding.fix.verified
    prepared = [each for each in records if isinstance(each, Visit) and each.span.line == 8]
    assert len(prepared) > 1


def test_an_extension_is_built_in_a_copy_of_its_cache(project, cache, monkeypatch):
    monkeypatch.setenv("TORCH_EXTENSIONS_DIR", str(cache))
    put(cache / "kernel/kernel.o", "old")
    project.write(
        "main.py",
        """
        import os
        from torch.utils.cpp_extension import _get_build_directory
        folder = _get_build_directory("kernel", False)
        assert os.system(f"cd {folder} && grep old kernel.o && echo new >> kernel.o") == 0
        """,
    )
    assert project.trace("main.py").succeeded
    assert files_in(cache) == {"kernel/kernel.o": "old"}


def test_a_cache_that_overlaps_the_project_or_the_temporary_folder_is_left_out(project, tmp_path):
    variables = {"HF_HUB_CACHE": str(tmp_path), "TORCH_HOME": "models", "TIKTOKEN_CACHE_DIR": "/tmp"}
    folders = find_caches(project.root, project.root, variables | {"XDG_CACHE_HOME": f"{tmp_path}/c"}).folders
    assert folders and all(each.is_relative_to(tmp_path / "c") for each in folders)
