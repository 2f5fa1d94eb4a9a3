"""Everything that reads a patched file gets the patched text, under the file's own name."""

import os
import shutil
import sys

import _pytest
import pytest

MAIN = """
import inspect, linecache, multiprocessing, os, runpy, subprocess, sys
import helper

WORD = "old"

def show():
    print("spawned", WORD, helper.word())

if __name__ == "__main__":
    print("main", WORD, helper.word(), os.path.relpath(helper.__file__))
    print("inspect", inspect.getsource(helper.word).split()[-1], linecache.getline(__file__, 4).split()[-1])
    print("runpy", runpy.run_path("helper.py")["word"]())
    subprocess.run([sys.executable, "helper.py"], check=True)
    child = multiprocessing.get_context("spawn").Process(target=show)
    child.start()
    child.join()
"""
HELPER = """
def word():
    return "old"

if __name__ == "__main__":
    print("child", word())
"""
EXPECTED = 'main old old helper.py\ninspect "old" "old"\nrunpy old\nchild old\nspawned old old\n'


@pytest.fixture(autouse=True)
def _bytecode_is_cached(monkeypatch):
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)


def patched(project, *paths):
    """The same size as the original, which is all that a bytecode cache might notice."""
    return {path: project.read(path).replace("old", "new").encode() for path in paths}


@pytest.mark.parametrize("allow_writes", [False, True])
def test_the_program_and_its_children_see_the_patch(project, capsys, allow_writes):
    project.write("main.py", MAIN)
    project.write("helper.py", HELPER)
    project.python("-m", "compileall", "--invalidation-mode", "unchecked-hash", "helper.py")
    before = project.snapshot()
    with project.launcher("--", sys.executable, "main.py", allow_writes=allow_writes) as launcher:
        launcher.run(patched(project, "main.py", "helper.py"))
        assert capsys.readouterr().err == EXPECTED.replace("old", "new")
        launcher.run()
        assert capsys.readouterr().err == EXPECTED
    assert project.snapshot() == before


def test_pytest_rewrites_the_patched_assertions(project, capsys, monkeypatch):
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.write("test_word.py", "def test_word():\n    assert 'old' == 'o' + 'ld'\n")
    assert project.python("-m", "pytest").returncode == 0
    before = project.snapshot()
    with project.launcher("--", sys.executable, "-m", "pytest") as launcher:
        assert launcher.run().status == 0
        assert launcher.run(patched(project, "test_word.py")).status == 1
        assert launcher.run().status == 0
    assert "assert 'new' == 'old'" in capsys.readouterr().err
    assert project.snapshot() == before


def test_an_older_pytest_stamps_its_bytecode_with_a_stat_result(project, tmp_path_factory, monkeypatch):
    older = tmp_path_factory.mktemp("older") / "site-packages"
    shutil.copytree(os.path.dirname(_pytest.__file__), older / "_pytest")
    with open(older / "_pytest/assertion/rewrite.py", "a") as file:
        file.write(
            "_new = _rewrite_test\n_rewrite_test = lambda fn, config: (os.stat(fn), _new(fn, config)[1])\n"
        )
    monkeypatch.setenv("PYTHONPATH", str(older), prepend=os.pathsep)
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")
    project.write("conftest.py", "import sys\nsys.dont_write_bytecode = False\n")
    project.write("test_word.py", "def test_word():\n    assert 'old' == 'o' + 'ld'\n")
    with project.launcher("--", sys.executable, "-m", "pytest") as launcher:
        assert [launcher.run().status for _ in range(2)] == [0, 0]
        assert launcher.run(patched(project, "test_word.py")).status == 1


def test_code_that_the_program_writes_is_told_from_the_projects_own(project, capsys):
    for name in ("same", "changed", "patched", "untouched"):
        project.write(f"{name}.py", "old")
    project.write(
        "main.py",
        """
        import glob, os, pathlib
        from devfix.runtime import sandbox
        for name, text in [("same", "old"), ("changed", "other"), ("made", "old")]:
            pathlib.Path(f"{name}.py").write_text(text)
        os.link("untouched.py", "linked.py")
        print(*sorted(filter(sandbox.is_generated, glob.glob("*.py"))))
        """,
    )
    with project.launcher("--", sys.executable, "main.py") as launcher:
        launcher.run(patched(project, "patched.py"))
    assert capsys.readouterr().err == "changed.py linked.py made.py\n"
