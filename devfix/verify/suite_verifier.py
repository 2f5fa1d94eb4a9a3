"""Verifies the fixes of a lifted library: on the tests that reach them, and then on the whole suite."""

import dataclasses
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from devfix.common.phrases import some_of
from devfix.diagnosis.symptoms import Evidence, Symptom
from devfix.findings.model import Finding, Report
from devfix.launch.options import Options
from devfix.source.text import Edit
from devfix.trace.model import Trace
from devfix.trace.records import Executions, Fingerprint, SavedKeys, SuiteTest
from devfix.verify.judge import Comparison
from devfix.verify.search import Search
from devfix.verify.suite_runner import WHOLE_PROGRAM, SuiteRunner, failed_in
from devfix.verify.verdict import Verdict, refuted, unchecked
from devfix.verify.verifier import INTERRUPTED, Verifier


class SuiteVerifier(Verifier):
    def __init__(self, runner: SuiteRunner, original: Evidence, on_phase: Callable[[str], None]) -> None:
        super().__init__(runner, original, on_phase)
        self.objection = ""
        """Why a suite that got to its end gives no verdict all the same."""
        self._suite = runner
        self._on_cpu: Trace | None = None
        """The latest plain run in which no test failed because of an edit."""

    def search(self, options: Options) -> tuple[Search, list[Finding]]:
        """If the whole suite objects to what its parts accepted, each fix is tried anew on all of it."""
        search = Search(self, self._original, options)
        findings = search.findings()
        self._suite.narrows = False
        if search.accepted and not self._whole_suite_agrees(search):
            self._suite.runs = 0
            search = Search(self, self._original, options)
            findings = search.findings()
        return search, findings

    def with_failing_tests(self, report: Report, search: Search) -> Report:
        """Only a test that fails on the CPU too, or by chance, leaves the verdict alone."""
        final = search.current.trace
        failed = failed_in(final)
        if not failed or WHOLE_PROGRAM in failed or self.was_interrupted:
            return report
        unloaded = {each.name for each in final.all(SuiteTest) if each.is_unloaded}
        edits = [edit for each in search.accepted for edit in each.fix.edits]
        notices, self.objection = self._sort_out(failed - unloaded, final, edits)
        if unloaded and not self.objection:
            self.objection = (
                f"the tests in {some_of(sorted(unloaded))} could not be loaded, so they did not run"
            )
        run = dataclasses.replace(report.run, notices=(*report.run.notices, *notices))
        if self.objection:
            run = dataclasses.replace(run, no_verdict=self.objection, passes_when_fixed=False)
        return dataclasses.replace(report, run=run)

    def _sort_out(self, failed: set[str], final: Trace, edits: Sequence[Edit]) -> tuple[list[str], str]:
        """Gives the notices about the tests that failed, and any reason for having no verdict."""
        if not failed:
            return [], ""
        self._on_phase("trying the failed tests again")
        on_cpu = self._on_cpu or self._suite.plain(edits, None)
        anyway, stopped = failed & failed_in(on_cpu), str(on_cpu.stopped)
        if not stopped:
            only_lifted, stopped = self._suite.failing_only_lifted(edits, failed - anyway)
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

    def verdict(
        self,
        run: Comparison,
        rules: Iterable[str],
        symptoms: Iterable[Symptom],
        *,
        elsewhere: Verdict | None = None,
    ) -> Verdict:
        rules = list(rules)
        if changed := _with_other_keys(self._original.trace, run.after.trace):
            # Refuting has a batch split. One fix alone may be what the maintainer wants, so it is shown.
            status = refuted if len(rules) > 1 else unchecked
            return status(f"it changes the keys in the `state_dict` of `{changed}`")
        return super().verdict(run, rules, symptoms, elsewhere=elsewhere)

    def _whole_suite_agrees(self, search: Search) -> bool:
        fixes = [each.fix for each in search.accepted]
        if self.was_interrupted:
            return False
        if not self._suite.is_whole(search.current.trace):
            run = self.run(search.current, fixes)
            if run.objection_to_all() or not run.after.keys <= search.current.keys:
                return False
            if _with_other_keys(self._original.trace, run.after.trace):
                return False
            search.current = run.after
        return self._without_gpu([edit for fix in fixes for edit in fix.edits]).holds

    def _without_gpu(self, edits: Sequence[Edit]) -> Verdict:
        """While the runs are narrowed this is only a promise, which `search` keeps or takes back."""
        is_suite = bool(self._original.trace.all(SuiteTest))
        if not self._suite.narrows:
            self._on_phase("verifying on the CPU")
            trace, broken = self._suite.broken_on_cpu(edits)
            if trace.stopped:
                self.was_interrupted |= trace.stopped == "interrupt"
                return unchecked("the run on the CPU was stopped")
            if broken:
                return refuted(f"on the CPU, {broken[-1] or 'the patched program'} now fails")
            self._on_cpu = trace
        return Verdict("verified", f"and the {'suite' if is_suite else 'program'} does as before on the CPU")

    def _results_of(self, evidence: Evidence) -> Trace:
        """A test that an earlier run left out reaches none of its edits, so the original speaks for it."""
        ran = {each.worker for each in evidence.trace.all(Fingerprint)}
        others = (
            each
            for each in self._original.trace
            if isinstance(each, Fingerprint | Executions) and each.worker not in ran
        )
        return evidence.trace if evidence is self._original else Trace([*evidence.trace, *others])


def _with_other_keys(before: Trace, after: Trace) -> str:
    """The class of a module that saves other keys than it did. A test that gets further may make more."""
    was, now = _keys_in(before), _keys_in(after)
    changed = (name for (worker, name), keys in now.items() if not was.get((worker, name), keys) <= keys)
    return min(changed, default="")


def _keys_in(trace: Trace) -> dict[tuple[str, str], set[int]]:
    keys = defaultdict(set)
    for each in trace.all(SavedKeys):
        keys[each.worker, each.class_name].add(each.digest)
    return dict(keys)
