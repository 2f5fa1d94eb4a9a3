"""Runs patched programs, and turns the checks of such a run into a verdict."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from devfix.diagnosis.symptoms import Evidence, Key, Symptom
from devfix.findings.model import CheckResult, Fix, edits_of
from devfix.verify.checks import (
    gradients,
    layout,
    missing_gpu,
    no_gpu,
    other_runs,
    same_devices,
    same_results,
    saved_keys,
    tests_on_cpu,
    writes,
)
from devfix.verify.checks.check import Check, Trial
from devfix.verify.comparison import Comparison
from devfix.verify.phrases import INTERRUPTED
from devfix.verify.running.others import Others
from devfix.verify.running.runs import Interrupted, Runs
from devfix.verify.verdict import Verdict, unchecked

Checks = Sequence[Callable[[Trial], Check]]

# In order: the first objection is the verdict, so those that need further runs come last.
_SAME_BEHAVIOUR: Checks = (gradients.check, writes.check, layout.check, same_results.check)
FIX_CHECKS: Checks = (
    saved_keys.check,
    *_SAME_BEHAVIOUR,
    missing_gpu.check,
    no_gpu.check,
    tests_on_cpu.check,
    other_runs.check,
)
REWRITE_CHECKS: Checks = (same_devices.check, *_SAME_BEHAVIOUR)
"""For `--portable`, which makes one run with no GPU for all its rewrites."""


class Verifier:
    """A run is given to `verdict` once it has passed `no_new_failure`, and each fix `mismatch_gone`."""

    def __init__(self, runs: Runs, others: Others) -> None:
        self.runs, self.others = runs, others

    def run(self, before: Evidence, fixes: Sequence[Fix], known: Collection[Key] = ()) -> Comparison:
        runs, edits = self.runs, edits_of(fixes)
        runs.on_phase(f"verifying {len(fixes)} fix{'es' * (len(fixes) != 1)}")
        run = Comparison(before, runs.patched(edits, before), edits, known)
        # With the first run's data in a cache, the program may never get to the code that was fixed.
        if runs.runner.prepared_data and run.skips_a_cause() and not runs.was_interrupted:
            runs.runner.prepared_data.forget()
            return self.run(before, fixes, known)
        return run

    def verdict(
        self, run: Comparison, checks: Checks, rules: Sequence[str] = (), symptoms: Sequence[Symptom] = ()
    ) -> Verdict:
        trial, notes = Trial(run, self.runs, rules, symptoms, self.others), {}
        results = [CheckResult("no-new-failure", "passed")]
        results += [CheckResult("mismatch-gone", "passed")] * bool(symptoms)
        for check in checks:
            try:
                result = check(trial)
            except Interrupted:
                return unchecked(INTERRUPTED)
            results += result.results
            if result.objection:
                return replace(result.objection, checks=tuple(results))
            notes[check] = result.note if result.status == "passed" else ""
        # The report names what was compared first, and then what the runs on other machines showed.
        shown = [notes.pop(each.check, "") for each in (same_results, layout, same_devices)]
        shown += (f"and {note}" for note in notes.values() if note)
        return Verdict("verified", ", ".join(filter(None, shown)), tuple(results))
