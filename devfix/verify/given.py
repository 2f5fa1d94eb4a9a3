"""`devfix verify`: gives a patch that someone else wrote the runs and checks of devfix's own fixes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from devfix.diagnosis.symptoms import Evidence
from devfix.findings.model import CheckedPatch, Finding, Fix, Report, Step
from devfix.launch.options import Options
from devfix.plan.problems import Problem
from devfix.plan.selection import wanted_problems
from devfix.verify.checks import mismatch_gone, no_new_failure
from devfix.verify.comparison import Comparison
from devfix.verify.phrases import INTERRUPTED
from devfix.verify.reporting.assembly import assemble
from devfix.verify.reporting.failing_tests import with_failing_tests
from devfix.verify.running.given_patch import GivenPatch
from devfix.verify.running.others import Others
from devfix.verify.verdict import Verdict, at_the_end, refuted, unchecked
from devfix.verify.verifier import FIX_CHECKS, Verifier

_NOTHING_TO_FIX = "the program has no finding without it, so this run does not show that it fixes one"


def check_patch(patch: GivenPatch, verifier: Verifier, options: Options) -> Report:
    """The findings are those that remain, at their places in the files as they are."""
    # With `unsafe` each finding is named for its cause, whether or not devfix could prove a fix there.
    runs, options = verifier.runs, replace(options, unsafe=True, portable=False)
    original = final = runs.original
    problems = remaining = _bugs(wanted_problems(original, options))
    ended: list[Problem] = []
    if patch.fault or runs.was_interrupted:
        verdict = refuted(patch.fault) if patch.fault else unchecked(INTERRUPTED)
    else:
        verifier.others.use(patch)
        run = verifier.run(original, [Fix("", "safe", tuple(patch.edits))])
        final = run.after
        gone = [mismatch_gone.check(run, each.keys, run.edits) for each in problems]
        ended = [each for each, check in zip(problems, gone, strict=True) if check.status == "passed"]
        remaining = [each for each, check in zip(problems, gone, strict=True) if check.status == "failed"]
        # A patch may leave some bugs alone, but not all of them, and not by leaving out their lines.
        doubts = (each for each in gone if each.status == "skipped" or not ended)
        verdict = (
            no_new_failure.check(run).objection
            or next((each.objection for each in doubts), None)
            or _verdict(verifier, run, ended)
        )
        if final.keys - original.keys:
            remaining = _bugs(wanted_problems(final, options))

    findings = [*map(_without_fix, remaining)]
    if final is not original and verdict.status != "refuted":
        findings += _in_other_runs(verifier.others, patch, final, options)
    report = assemble(findings, original, final, options)
    if options.lift and final is not original:
        report = with_failing_tests(report, runs, final.trace, patch.edits)
    steps = tuple(Step(each.best.location, f"{each.best.rule}: {each.best.message}") for each in ended)
    checked = CheckedPatch(tuple(patch.files), verdict.status, verdict.reason, verdict.checks, steps)
    passes = report.run.passes_when_fixed and verdict.holds
    return replace(report, patch=checked, run=replace(report.run, passes_when_fixed=passes, unsafe=False))


def _in_other_runs(others: Others, patch: GivenPatch, main: Evidence, options: Options) -> Iterator[Finding]:
    several, reported = [each for each in others.runs if not each.command.is_test], set(main.keys)
    for runs, run in zip(several, others.with_edits(several, patch.edits), strict=True):
        for problem in () if runs.was_interrupted else _bugs(wanted_problems(run, options)):
            if runs.counts(problem) and not problem.keys <= reported:
                yield replace(_without_fix(problem), command=runs.command.text)
        reported |= run.keys


def _verdict(verifier: Verifier, run: Comparison, ended: Sequence[Problem]) -> Verdict:
    rules = [each.candidates[0].rule for each in ended]
    verdict = verifier.verdict(
        run, FIX_CHECKS, rules, [symptom for each in ended for symptom in each.symptoms]
    )
    if verdict.holds and not ended:
        return Verdict("unchecked", _NOTHING_TO_FIX, verdict.checks)
    return at_the_end(verdict, run.after.trace)


def _bugs(problems: list[Problem]) -> list[Problem]:
    return [each for each in problems if each.candidates[0].severity != "note"]


def _without_fix(problem: Problem) -> Finding:
    """devfix's own fixes are edits of the text without the patch."""
    return replace(problem.best, fix=None, alternatives=())
