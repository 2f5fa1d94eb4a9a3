"""A lifted suite is searched with only the tests that reach the fixes, and then run whole to confirm."""

from devfix.findings.model import Finding, edits_of
from devfix.launch.options import Options
from devfix.verify.checks import no_new_failure, saved_keys, tests_on_cpu
from devfix.verify.checks.check import Trial
from devfix.verify.search.search import Search
from devfix.verify.verifier import Verifier


def search_fixes(verifier: Verifier, options: Options) -> tuple[Search, list[Finding]]:
    """If the whole suite objects to what its parts accepted, each fix is tried anew on all of it."""
    search, runner = Search(verifier, options), verifier.runs.runner
    findings = search.findings()
    runner.suite.runs_in_part = False
    if runner.is_lifted and search.accepted and not _whole_suite_agrees(search):
        runner.count = 0
        search = Search(verifier, options)
        findings = search.findings()
    return search, findings


def _whole_suite_agrees(search: Search) -> bool:
    runs = search.runs
    if runs.was_interrupted:
        return False
    if not runs.runner.suite.is_whole(search.current.trace):
        run = search.verifier.run(search.current, search.fixes)
        if no_new_failure.check(run).objection or not run.after.keys <= search.current.keys:
            return False
        if saved_keys.check(Trial(run, runs)).objection:
            return False
        search.current = run.after
    return not tests_on_cpu.check_edits(runs, edits_of(search.fixes)).objection
