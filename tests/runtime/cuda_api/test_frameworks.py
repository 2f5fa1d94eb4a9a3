"""Correct programs give no mismatch, and a planted bug is fixed in the program's own file."""

import json

import pytest

from devfix.trace.records import Mismatch, Notice, Visit

pytestmark = pytest.mark.slow

PLANTED = {
    "lightning_trainer.py": (["1:16-mixed"], [", device=clean.device"]),
    "hugging_face.py": ([], [", device=logits.device", ", device=scores.device", ", device=hidden.device"]),
}


def test_lightning_with_two_ranks(with_programs):
    trace = with_programs().trace("lightning_trainer.py", "2:32", gpus=2)
    assert trace.succeeded and not trace.all(Mismatch) and not trace.all(Notice)
    assert {"cuda:0", "cuda:1"} <= {visit.device for visit in trace.all(Visit)}


@pytest.mark.parametrize("program", PLANTED)
def test_planted_bugs_get_verified_fixes(with_programs, program):
    """Status 0 needs a run of the repaired program with no mismatch, so this covers the correct one too."""
    project = with_programs()
    arguments, placements = PLANTED[program]
    correct = broken = project.read(program)
    for placement in placements:
        broken = broken.replace(placement, "")
    project.write(program, broken)
    # What a library passes to a callback is unknown, so a fix there has no proof.
    words = "--gpus", "2", "--apply", "--unsafe", "--format", "json"
    result = project.devfix("fix", *words, program, *arguments)
    assert result.returncode == 0, result.stderr
    assert len(json.loads(result.stdout)["findings"]) == len(placements)
    assert changed_lines(broken, project.read(program)) == changed_lines(broken, correct)


def changed_lines(before, after):
    return [old for old, new in zip(before.splitlines(), after.splitlines(), strict=True) if old != new]
