"""Runs each rule's example, and the cases in the Markdown file of its name.

A case is a heading, `## RULE: description` or `## nothing: description`, and a program in which the lines
that start with `-` or `+` are those that the fix removes or adds. Each is a module, so that one run of the
real pipeline serves a group of them. For the rules whose errors end a program, each is a test of a suite.
"""

import functools
import re
import runpy
from pathlib import Path

import pytest

import devfix
from devfix.plan import catalog
from devfix.source.patching import splice

pytestmark = pytest.mark.slow
HERE = Path(__file__).parent
RULES = {rule.name: rule for rule in catalog.rules()}
# These need a process, or an option, of their own.
RUN_ALONE = {
    "missing-set-device": {},
    "fork-start": {},
    "spread-replica": {},
    "hard-coded-cuda": {"portable": True},
    "needs-cuda": {"portable": True},
}
UNPROVED = (
    *("dispatched-model", "meta-constant", "meta-load", "offloaded-device", "unfilled-weights"),
    *("replica-parameters", "replica-reference", "split-sequential"),
    "cuda-call-for-cpu: example",
    "cuda-call-for-cpu: a command",
    "cuda-call-for-cpu: a question within a condition",
    "factory-device: a running mean of the result",
    "factory-device: random numbers are compared",
    "factory-device: what a custom backward returns",
    "factory-device: what is picked from it",
    "factory-device: the state of the project's own optimizer",
    "host-required: the array moves",
    "unmoved-argument: each of a",
    "wrong-check: example",
    "wrong-check: a type has no index",
    "unmoved-batch: one field of a dict",
    "plain-attribute: inside a",
    "host-required: batches that are on the GPU",
    "unmoved-batch: a helper that ends",
    "stale-device: with many reads",
    "stale-device: an object that is loaded",
)
"""The starts of the titles whose fixes need `--unsafe`."""
LIFTED = "cpu-result"
"""Its example is a library and a caller. `tests/lift` has more cases."""


def written_cases():
    for file in sorted(HERE.glob("*.md")):
        for rule, title, diff in re.findall(
            r"^## ([\w-]+): (.*)\n\n```diff\n((?s:.*?))```", file.read_text("utf-8"), re.M
        ):
            yield f"{file.stem}: {title}", (rule, *catalog.before_and_after(diff))


CASES = {
    f"{name}: example": (name, *catalog.example(name)) for name in RULES if name not in (*RUN_ALONE, LIFTED)
}
CASES |= dict(written_cases())
MODULES = {title: f"case_{index}" for index, title in enumerate(CASES)}
SAVE_ON_GPU = 'import torch; torch.save(torch.nn.Linear(4, 2).cuda().state_dict(), "saved_on_gpu.pt")'
IN_TURN = "import runpy\nfor name in {modules}:\n    runpy.run_module(name)\n"
SUITE = """
import runpy
import unittest

tests = (unittest.FunctionTestCase(lambda name=name: runpy.run_module(name)) for name in {modules})
raise SystemExit(not unittest.TextTestRunner().run(unittest.TestSuite(tests)).wasSuccessful())
"""


def setting_of(title):
    """How many GPUs the case needs, and whether its error may end the program."""
    rule = title.partition(":")[0]
    return catalog.example_gpus(rule), hasattr(catalog.modules()[rule], "ERRORS") or rule == "checked-object"


def needs_unsafe(title):
    expected = RULES.get(CASES[title][0])
    return title.startswith(UNPROVED) or bool(expected and expected.safety == "unsafe")


def kind_of(title):
    """A slow import is paid for in every run of its group, and a healed mismatch hides a failed check."""
    is_check = needs_unsafe(title) and title.startswith("wrong-check")
    return setting_of(title), "accelerate" in CASES[title][1], needs_unsafe(title), is_check


ALIKE = [[each for each in CASES if kind_of(each) == kind] for kind in sorted(set(map(kind_of, CASES)))]
GROUPS = [tuple(titles[start : start + 16]) for titles in ALIKE for start in range(0, len(titles), 16)]


def patched(text, findings):
    return splice(
        text, [edit for each in findings if each.fix and each.fix.verified for edit in each.fix.edits]
    )


@pytest.fixture(scope="module")
def findings_for(new_project):
    @functools.cache
    def run(group):
        project = new_project()
        for title in group:
            project.write(f"{MODULES[title]}.py", catalog.EXAMPLE_PRELUDE + CASES[title][1])
        (gpus, may_end), modules = setting_of(group[0]), [MODULES[title] for title in group]
        project.write("main.py", (SUITE if may_end else IN_TURN).format(modules=modules))
        if gpus == 0:
            project.write("save.py", SAVE_ON_GPU)
            assert project.devfix("run", "--gpus", "1", "save.py").returncode == 0
        result = devfix.fix(["main.py"], cwd=project.root, gpus=gpus, unsafe=needs_unsafe(group[0]))
        assert may_end or result.no_verdict == ""
        return result.findings

    def findings_for(title):
        group = next(group for group in GROUPS if title in group)
        return [each for each in run(group) if each.location.path == f"{MODULES[title]}.py"]

    return findings_for


@pytest.mark.parametrize("title", CASES)
def test_case(findings_for, title):
    rule, before, after = CASES[title]
    own = findings_for(title)
    found = [(each.rule, each.fix and (each.fix.proof.reason, each.fix.unverified_because)) for each in own]
    assert patched(catalog.EXAMPLE_PRELUDE + before, own) == catalog.EXAMPLE_PRELUDE + after, found
    assert {each.rule for each in own} == {rule} - {"nothing"}
    for each in own:
        assert not each.fix or each.fix.rule_safety == RULES[rule].safety
        assert not (each.fix and each.fix.verified) or each.fix.is_proved or needs_unsafe(title)
        assert each.fix or each.choices or each.severity == "note"


@pytest.mark.parametrize("rule", RUN_ALONE)
def test_example_that_runs_alone(project, rule):
    before, after = (catalog.EXAMPLE_PRELUDE + text for text in catalog.example(rule))
    project.write("main.py", before)
    result = devfix.fix(["main.py"], cwd=project.root, gpus=2, **RUN_ALONE[rule])
    assert patched(before, result.findings) == after
    assert {each.rule for each in result.findings} == {rule}


def test_example_that_is_lifted(project):
    before, after = (catalog.EXAMPLE_PRELUDE + text for text in catalog.example(LIFTED))
    library, _, call = before.rpartition("\n\n")
    project.write("library.py", library)
    project.write("main.py", f"from library import *\n{call}")
    result = devfix.fix(["main.py"], cwd=project.root, lift=True)
    assert f"{patched(library, result.findings)}\n\n{call}" == after
    assert {each.rule for each in result.findings} == {LIFTED}


@pytest.mark.parametrize("rule", RULES)
def test_rule_has_a_case_that_it_must_leave_alone(rule):
    assert any(
        title.startswith(f"{rule}: ") and expected != rule for title, (expected, _, _) in CASES.items()
    )


def test_rules_page_is_current():
    repository = HERE.parents[1]
    generated = runpy.run_path(str(repository / "scripts" / "rules_page.py"))["page"]()
    assert (repository / "docs" / "rules.md").read_text("utf-8") == generated + "\n"
