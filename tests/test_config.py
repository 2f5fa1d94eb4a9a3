import contextlib
import json
from pathlib import Path

import jsonschema
import pytest

from devfix.common.errors import DevfixError
from devfix.config import KEYS, find_root, load_options
from devfix.launch.options import Options


def configure(folder, table):
    folder.mkdir(exist_ok=True)
    (folder / "pyproject.toml").write_text(f"[tool.devfix]\n{table}\n")


@pytest.mark.parametrize("text", [None, "", "[tool.ruff]\nselect = ['E']", "tool = 3", "\ufeff[project]\r\n"])
def test_without_a_table_the_defaults_hold(tmp_path, text):
    if text is not None:
        (tmp_path / "pyproject.toml").write_bytes(text.encode())
    assert load_options(tmp_path) == Options(tmp_path, tmp_path)


def test_the_root_is_the_git_top_level_or_else_the_current_folder(tmp_path):
    inner = tmp_path / "a" / "b"
    inner.mkdir(parents=True)
    configure(tmp_path, "gpus = 7")
    assert find_root(inner) == inner
    # A worktree or submodule has a file of this name.
    (tmp_path / "a" / ".git").write_text("gitdir: elsewhere")
    assert load_options(inner) == Options(tmp_path / "a", inner)


def test_flags_win_but_ignore_adds(tmp_path):
    configure(tmp_path, "gpus = 4\ntimeout = 9\nfull = true\nignore = ['bare-cuda', 'cat-operand']")
    assert load_options(tmp_path) == Options(
        tmp_path, tmp_path, gpus=4, timeout=9, full=True, ignore=("bare-cuda", "cat-operand")
    )
    options = load_options(
        tmp_path,
        gpus=0,
        timeout=1.5,
        select=["bare-cuda, loss-target"],
        ignore=["slice-assign"],
        traces=[Path("t")],
    )
    assert (options.gpus, options.timeout, options.traces) == (0, 1.5, (tmp_path / "t",))
    assert (options.select, options.ignore) == (("bare-cuda", "loss-target"), ("cat-operand", "slice-assign"))


def test_the_nearest_table_counts_and_its_globs_start_from_its_folder(tmp_path):
    (tmp_path / ".git").mkdir()
    configure(tmp_path, "gpus = 2\nexclude = ['vendor/*']")
    configure(tmp_path / "vision", "exclude = ['./old/*', 'data/']")
    (tmp_path / "text").mkdir()
    assert load_options(tmp_path / "vision") == Options(
        tmp_path, tmp_path / "vision", exclude=("vision/old/*", "vision/data")
    )
    assert load_options(tmp_path / "text") == Options(tmp_path, tmp_path / "text", 2, exclude=("vendor/*",))


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("exlude = []", "unknown key `exlude` in .*pyproject.toml; the nearest is `exclude`"),
        ("ignore = ['bare_cuda']", "unknown rule `bare_cuda` in .*; the nearest is `bare-cuda`"),
        ("select = 'bare-cuda'", "`select` .* must be a list of rule names"),
        ("exclude = [1]", "must be a list of globs"),
        ("gpus = true", "must be a whole number"),
        ("timeout = nan", "must be a number of seconds above 0"),
        ("gpu-memory = 24", "`gpu-memory` .* must be a size such as"),
        ("gpu-memory = '0GB'", "must be a size such as"),
        ("full = 'yes'", "must be true or false"),
        ("full = ", "is not valid TOML: .*line 2"),
    ],
)
def test_a_bad_table_names_the_cause(tmp_path, table, message):
    configure(tmp_path, table)
    with pytest.raises(DevfixError, match=message):
        load_options(tmp_path)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"ignore": "bare-cuda,discard-to"}, "`discard-to` in --ignore"),
        ({"select": ["DISCARDED-TO"]}, "in --select; the nearest is `discarded-to`"),
        ({"gpus": -1}, "--gpus must be"),
        ({"gpu_memory": "plenty"}, "--gpu-memory must be a size"),
        ({"timeout": 0}, "--timeout must be"),
    ],
)
def test_a_bad_flag_names_the_cause(tmp_path, flags, message):
    with pytest.raises(DevfixError, match=message):
        load_options(tmp_path, **flags)


def test_a_missing_folder_is_named(tmp_path):
    with pytest.raises(DevfixError, match="absent: there is no such folder"):
        load_options(tmp_path / "absent")


@pytest.mark.parametrize(
    ("text", "cause"),
    [("#" * 2**21, "over 1 MiB"), ("a = " + "[" * 5000, "not valid TOML")],
    ids=["long", "deep"],
)
def test_a_huge_file_is_refused(tmp_path, text, cause):
    (tmp_path / "pyproject.toml").write_text(text)
    with pytest.raises(DevfixError, match=cause):
        load_options(tmp_path)


@pytest.mark.parametrize(
    ("value", "python"),
    [
        ("env", "{}/env"),
        ("env/bin/python", "{}/env/bin/python"),
        ("/opt/python", "/opt/python"),
        ("python3", "python3"),
    ],
)
def test_the_python_key_starts_from_its_file_and_the_flag_wins(tmp_path, value, python):
    for folder in ".git", "env/bin", "src":
        (tmp_path / folder).mkdir(parents=True)
    configure(tmp_path, f"python = '{value}'")
    assert load_options(tmp_path / "src").python == python.format(tmp_path)
    assert load_options(tmp_path / "src", python="other").python == "other"


def test_the_schema_accepts_just_what_devfix_does(project):
    schema = json.loads(project.devfix("schema").stdout)
    jsonschema.Draft7Validator.check_schema(schema)
    assert list(schema["properties"]) == list(KEYS)
    values = [True, -1, 0, 3, 1.5, "", "python", "24GB", "1.5 TiB", "0GB", "24", [], [1], ["a/*"]]
    values += [["bare-cuda"], ["bare-cuda, loss-target"], ["bare-cudas"], ["bare-cuda,other"]]
    for key in (*KEYS, "unknown"):
        accepted = []
        for value in values:
            configure(project.root, f"{key} = {json.dumps(value)}")
            with contextlib.suppress(DevfixError):
                load_options(project.root)
                accepted.append(value)
        assert accepted == [
            each for each in values if jsonschema.Draft7Validator(schema).is_valid({key: each})
        ]
        assert accepted or key == "unknown"
