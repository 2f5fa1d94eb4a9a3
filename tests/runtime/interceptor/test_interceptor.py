"""The interceptor, through real runs of the programs beside this file."""

import ast
import re
import shutil
from importlib.metadata import version
from pathlib import Path

import pytest

from devfix.trace.records import Mismatch, Notice, Outcome

PROGRAMS = Path(__file__).parent / "programs"


def functions_in(program):
    return [
        node for node in ast.parse((PROGRAMS / program).read_text()).body if type(node) is ast.FunctionDef
    ]


SCENARIOS = {
    function.name: set(expected.split())
    for function in functions_in("mismatches.py")
    if (expected := ast.get_docstring(function)) is not None
}
CHECKS = [function.name for function in functions_in("transparency.py") if function.name.startswith("check_")]


@pytest.fixture(scope="module")
def programs(new_project):
    project = new_project()
    shutil.copytree(PROGRAMS, project.root, dirs_exist_ok=True)
    return project


@pytest.fixture(scope="module")
def healed(programs):
    return programs.trace("mismatches.py", gpus=2)


@pytest.fixture(scope="module")
def checked(programs):
    return programs.devfix("run", "--gpus", "2", "transparency.py")


@pytest.fixture(scope="module")
def replayed(programs):
    return programs.devfix("run", "--gpus", "2", "cuda_truth/replay.py")


def test_healed_programs_compute_the_right_values(healed):
    assert [outcome.status for outcome in healed.all(Outcome)] == [0]
    assert not healed.all(Notice)


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_each_bug_is_recorded_and_nothing_else(healed, scenario):
    found = {
        f"{mismatch.kind}:{mismatch.op}"
        for mismatch in healed.all(Mismatch)
        if mismatch.frames[0].function.partition(".")[0] == scenario
        or any(frame.function == scenario for frame in mismatch.frames)
    }
    assert found == SCENARIOS[scenario]


@pytest.mark.parametrize("check", CHECKS)
def test_the_program_cannot_tell(checked, check):
    assert check in checked.stdout.split(), checked.stderr


# The table was recorded with torch 2.11. These releases lack some of it, on real GPUs too.
NOT_IN_RELEASE = {
    ("2.6", "calls"): ["hash_tensor"],
    ("2.6", "idioms"): ["DLPack's check of the current GPU"],
    ("2.6", "idioms-3"): ["AuxRequest", "the dimensions that an indexed BlockMask keeps"],
    ("2.14", "calls"): ["cholesky", "qr"],
}


@pytest.mark.parametrize("table", ["calls", "idioms", "idioms-2", "idioms-3", "neighbours", "programs"])
def test_virtual_gpus_agree_with_cuda(replayed, table):
    score = re.search(rf"{table}\.jsonl: (\d+) of (\d+) agree", replayed.stdout)
    assert score, replayed.stderr
    release = ".".join(version("torch").split(".")[:2])
    not_in_release = len(NOT_IN_RELEASE.get((release, table), ()))
    assert int(score[2]) - int(score[1]) <= not_in_release, replayed.stdout
