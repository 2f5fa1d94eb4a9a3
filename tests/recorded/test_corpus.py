"""Plans from a recorded trace of each program in the corpus, with no run of torch, and checks the snapshot.

After a change that is meant, run this with UPDATE_SNAPSHOTS=1, and read `git diff`.
"""

import os

import pytest
from cases import HERE, changed_lines, read_snapshots, select, update_snapshots
from record import read_archive

from devfix.config import load_options
from devfix.pipeline import Fixer
from devfix.source.patching import splice

SNAPSHOTS = HERE / "planned.txt"


@pytest.fixture(scope="module")
def traces():
    return read_archive()


@pytest.fixture(scope="module")
def snapshots():
    known = read_snapshots(SNAPSHOTS)
    yield known
    if os.environ.get("UPDATE_SNAPSHOTS"):
        update_snapshots(SNAPSHOTS, known)


def described(report):
    for finding in report.findings:
        yield f"{finding.severity} {finding.rule} at {finding.location.path}:{finding.location.line}\n"
        if fix := finding.fix:
            yield f"{fix.rule_safety}{'' if fix.is_proved else f', {fix.proof.status}'}\n"
            for path in sorted({edit.path for edit in fix.edits}):
                text = report.sources[path].text
                yield changed_lines(
                    path, text, splice(text, [each for each in fix.edits if each.path == path])
                )
    if report.run.never_ran:
        yield f"never ran: {' '.join(f'{at.path}:{at.line}' for at in report.run.never_ran)}\n"


@pytest.mark.parametrize("case", select(), ids=lambda case: case.name)
def test_the_plan_is_as_in_the_snapshot(case, traces, snapshots, tmp_path):
    (trace := tmp_path / "run.trace").write_bytes(traces[case.name])
    options = load_options(
        case.copy_to(tmp_path / "project"), traces=[trace], portable="--portable" in case.flags
    )
    with Fixer([], options) as fixer:
        plan = "".join(described(fixer.report()))
    if os.environ.get("UPDATE_SNAPSHOTS"):
        snapshots[case.name] = plan
    assert plan == snapshots[case.name]
