"""Says why tests of a lifted suite still fail with the fixes in place."""

import dataclasses
from collections.abc import Sequence

from devfix.common.phrases import some_of
from devfix.findings.model import Report
from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import Machine, SuiteTest
from devfix.verify.phrases import INTERRUPTED
from devfix.verify.running.runner import Runner
from devfix.verify.running.runs import Runs
from devfix.verify.running.suite import WHOLE_PROGRAM, failed_in, passed_in


def with_failing_tests(report: Report, runs: Runs, final: Trace, edits: Sequence[Edit]) -> Report:
    """Only a test that fails on the CPU too, or by chance, leaves the verdict alone."""
    suite = runs.runner.suite
    failed = failed_in(final)
    if not failed or WHOLE_PROGRAM in failed or runs.was_interrupted:
        return report
    unloaded = {each.name for each in final.all(SuiteTest) if each.is_unloaded}
    notices, suite.objection = _sort_out(runs, failed - unloaded, final, edits)
    if unloaded and not suite.objection:
        suite.objection = f"the tests in {some_of(sorted(unloaded))} could not be loaded, so they did not run"
    run = dataclasses.replace(report.run, notices=(*report.run.notices, *notices))
    if suite.objection:
        run = dataclasses.replace(run, no_verdict=suite.objection, passes_when_fixed=False)
    return dataclasses.replace(report, run=run)


def _sort_out(runs: Runs, failed: set[str], final: Trace, edits: Sequence[Edit]) -> tuple[list[str], str]:
    """Gives the notices about the tests that failed, and any reason for having no verdict."""
    if not failed:
        return [], ""
    runs.on_phase("trying the failed tests again")
    on_cpu = runs.runner.suite.on_cpu or runs.runner.run_tests(edits, None, plain=True)
    anyway, stopped = failed & failed_in(on_cpu), str(on_cpu.stopped)
    if not stopped:
        only_lifted, stopped = _failing_only_lifted(runs.runner, edits, failed - anyway)
    if stopped:
        return (
            [],
            INTERRUPTED if stopped == "interrupt" else "a run of the failed tests reached its --timeout",
        )
    notices = [
        f"{len(tests)} test{'s fail' if len(tests) > 1 else ' fails'} {how}: {some_of(sorted(tests))}"
        for tests, how in (
            (anyway, "on the CPU too, which counts neither for nor against a fix"),
            (failed - anyway - only_lifted, "by chance, which counts neither for nor against a fix"),
            (only_lifted, "only when lifted, so what follows the failure was not checked"),
        )
        if tests
    ]
    errors = (each for each in final.all(SuiteTest) if each.name in only_lifted and each.error)
    if error := min((f"{each.name} fails {each.error}" for each in errors), default=""):
        return notices, f"on a GPU, {error}"
    return notices, f"{min(only_lifted)} fails on a GPU, and not on the CPU" if only_lifted else ""


def _failing_only_lifted(runner: Runner, edits: Sequence[Edit], suspects: set[str]) -> tuple[set[str], str]:
    """Of tests that failed lifted and passed on the CPU, those that do so each time; and any stop.

    The whole suite runs, since a test may fail for what an earlier one left behind.
    """
    # Virtual GPUs draw the CPU's numbers. Real ones draw others, so there one seed may be bad luck.
    is_real = not all(each.virtual for each in runner.suite.first.all(Machine))
    for attempt, plain in enumerate((False, True, False), 1):
        if not suspects:
            break
        again = runner.run_tests(edits, None, plain=plain, seed=attempt if is_real else 0)
        if again.stopped:
            return suspects, again.stopped
        suspects = suspects - (failed_in(again) if plain else passed_in(again))
    return suspects, ""
