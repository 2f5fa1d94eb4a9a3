"""Tries candidate fixes on the running program, and keeps those that hold."""

import dataclasses
import itertools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from devfix.diagnosis.evidence.symptoms import MARKERS, Evidence, Key, Symptom, span_of
from devfix.diagnosis.fixes.proposal import Rank
from devfix.diagnosis.problems import Problem, candidates_for
from devfix.errors import DevfixError
from devfix.findings.model import Edit, Finding, Fix
from devfix.patching.edits import apply_edits, by_path
from devfix.pipeline.judge import Comparison, Objection
from devfix.pipeline.options import Options
from devfix.pipeline.runner import Runner
from devfix.pipeline.selection import wanted_problems
from devfix.trace.records import Crash

MAX_RUNS = 40
_MAX_FOLLOW_UPS = 4
_MAX_SECOND_THOUGHTS = 4


@dataclass
class Attempt:
    """A fix, with the problem that it should end."""

    problem: Problem
    finding: Finding

    @property
    def fix(self) -> Fix:
        assert self.finding.fix is not None
        return self.finding.fix


class Search:
    def __init__(
        self, runner: Runner, original: Evidence, options: Options, on_phase: Callable[[str], None]
    ) -> None:
        self.accepted: list[Attempt] = []
        self.current = original
        """The run with every accepted fix in place."""
        self.known: set[Key] = set(original.keys)
        self._runner, self._options, self._on_phase = runner, options, on_phase
        self._refuted: dict[tuple[Edit, ...], str] = {}
        self._unproven: dict[tuple[Edit, ...], str] = {}
        self._unrelated: set[tuple[tuple[Edit, ...], Key]] = set()
        """A fix that holds, with a symptom that it was offered for and has no bearing on."""
        self._stopped = "the run was interrupted" if original.trace.stopped == "interrupt" else ""

    def findings(self) -> list[Finding]:
        while (batch := self._next_batch()) and self._may_run():
            self._try(batch)
        self._drop_needless()
        self._reconsider()
        verified = [with_verdict(attempt.finding, "") for attempt in self.accepted]
        return verified + [self._unresolved(problem) for problem in self._open_problems(self.current)]

    def compare(self, before: Evidence, fixes: Iterable[Fix]) -> Comparison:
        fixes = list(fixes)
        edits = [edit for fix in fixes for edit in fix.edits]
        self._on_phase(f"verifying {len(fixes)} fix{'es' * (len(fixes) != 1)}")
        after = Evidence(self._runner.patched(edits), before.workspace)
        if after.trace.stopped == "interrupt":
            self._stopped = "the run was interrupted"
        return Comparison(before, after, edits, self.known if before is not self.current else ())

    def symptoms_of(self, fix: Fix) -> set[Key]:
        """Those that `fix` is meant to end. One that was edited by hand stands for the nearest fix."""
        attempts = [*self.accepted, *(Attempt(each, each.best) for each in self._open_problems(self.current))]
        offered = [
            (each, attempt.problem.keys)
            for attempt in attempts
            for each in (attempt.finding.fix, *(candidate.fix for candidate in attempt.problem.candidates))
            if each
        ]

        def distance(other: Fix) -> tuple[bool, bool, int]:
            own, theirs = (fix.edits or other.edits)[0], other.edits[0]
            return other.edits != fix.edits, own.path != theirs.path, abs(own.start - theirs.start)

        return min(offered, key=lambda row: distance(row[0]))[1] if offered else set()

    def _may_run(self) -> bool:
        if self._runner.runs >= MAX_RUNS:
            self._stopped = (
                self._stopped or f"{MAX_RUNS} runs were not enough; apply the others and run again"
            )
        return not self._stopped

    def _open_problems(self, evidence: Evidence) -> list[Problem]:
        return wanted_problems(evidence, self._options, self._has_failed)

    def _has_failed(self, symptom: Symptom, fix: Fix) -> bool:
        return fix.edits in self._refuted or (fix.edits, symptom.key) in self._unrelated

    def _next_batch(self) -> list[Attempt]:
        """Leaves for later the problems that another's fix may well end: its fix would then be needless."""
        batch: list[Attempt] = []
        problems = self._open_problems(self.current)
        untried = [
            each for each in problems if (fix := each.candidates[0].fix) and fix.edits not in self._unproven
        ]
        waves = {
            id(each): (any(map(each.follows, untried)), each.rank > Rank.BATCH, each.rank > Rank.ORIGIN)
            for each in untried
        }
        first_wave = min(waves.values(), default=None)
        for problem in sorted(
            (each for each in untried if waves[id(each)] == first_wave), key=lambda each: each.rank
        ):
            attempt = Attempt(problem, problem.best)
            if not self._composes([*self.accepted, attempt]):
                self._refuted[attempt.fix.edits] = "it does not fit with the other fixes"
                return self._next_batch()
            is_apart = not any(problem.shares_tensor(other.problem) for other in batch)
            if is_apart and self._composes([*self.accepted, *batch, attempt]):
                batch.append(attempt)
        return batch

    def _composes(self, attempts: Sequence[Attempt]) -> bool:
        return composes(self.current, [attempt.fix for attempt in attempts])

    def _try(self, batch: list[Attempt]) -> None:
        batch = [attempt for attempt in batch if attempt.problem.keys & self.current.keys]
        if not batch or not self._may_run():
            return
        run = self._run(batch)
        if len(batch) == 1:
            batch, run = self._with_follow_ups(batch[0], run)
        shared = run.objection_to_all()
        if shared and shared.is_refutation and len(batch) > 1:
            suspects = [attempt for attempt in batch if _is_suspect(attempt, run)]
            first = suspects if 0 < len(suspects) < len(batch) else batch[len(batch) // 2 :]
            self._try([attempt for attempt in batch if attempt not in first])
            self._try(first)
            return
        objections = [shared or run.objection_to(each.problem.keys, each.fix.edits) for each in batch]
        for attempt, objection in zip(batch, objections, strict=True):
            if objection:
                self._reject(attempt, objection, set() if shared else run.after.keys)
        if not any(objections):
            self.accepted += batch
            self.current = run.after
            self.known |= run.after.keys

    def _run(self, batch: Sequence[Attempt]) -> Comparison:
        return self.compare(self.current, [attempt.fix for attempt in (*self.accepted, *batch)])

    def _reject(self, attempt: Attempt, objection: Objection, remaining: set[Key]) -> None:
        """A fix that placed one tensor right is not blamed for the symptoms of another."""
        own, keys = attempt.problem.candidates[0].fix, attempt.problem.keys
        assert own is not None
        left, ended = keys & remaining, keys - remaining
        if left and ended and not {key.root for key in left} & {key.root for key in ended}:
            self._unrelated |= {(own.edits, key) for key in left}
        else:
            (self._refuted if objection.is_refutation else self._unproven)[own.edits] = objection.reason

    def _with_follow_ups(self, attempt: Attempt, run: Comparison) -> tuple[list[Attempt], Comparison]:
        """A tensor that reaches the GPU may have CPU companions, which then have to come too."""
        added = 0
        while (new := run.new_mismatches()) and self._may_run():
            problems = [problem for problem in self._open_problems(run.after) if problem.keys & new]
            others = [Attempt(problem, problem.best) for problem in problems]
            added += len(others)
            if (
                not others
                or added > _MAX_FOLLOW_UPS
                or not all(_may_follow(attempt, other, run) for other in others)
            ):
                break
            if not self._composes([*self.accepted, attempt, *others]):
                break
            attempt = _merged(attempt, others)
            run = self._run([attempt])
        return [attempt], run

    def _drop_needless(self) -> None:
        """A later fix may place the same tensor further upstream, so that an earlier one does nothing."""
        pairs = itertools.combinations(self.accepted, 2)
        suspects = [(early, late) for early, late in pairs if early.problem.shares_tensor(late.problem)]
        for early, late in suspects[:_MAX_SECOND_THOUGHTS]:
            if early in self.accepted and late in self.accepted and self._may_run():
                rest = [each for each in self.accepted if each is not early]
                run = self.compare(self.current, [each.fix for each in rest])
                is_no_worse = run.after.keys <= self.current.keys and not run.objection_to_all()
                if is_no_worse and not run.objection_to(early.problem.keys, late.fix.edits):
                    self.accepted, self.current = rest, run.after
                    late.problem.symptoms += early.problem.symptoms

    def _reconsider(self) -> None:
        """If the program's own checks still fail, another candidate may be the one that they want."""
        budget = _MAX_SECOND_THOUGHTS
        for index, attempt in enumerate(self.accepted):
            for candidate in attempt.problem.candidates[1:]:
                is_failing = any(
                    crash.error.startswith("AssertionError") for crash in self.current.trace.all(Crash)
                )
                if not (is_failing and budget and self._may_run()):
                    return
                trial = [
                    *self.accepted[:index],
                    Attempt(attempt.problem, candidate),
                    *self.accepted[index + 1 :],
                ]
                if candidate.fix and self._composes(trial):
                    budget -= 1
                    run = self.compare(self.current, [each.fix for each in trial])
                    if (
                        run.after.trace.succeeded
                        and run.after.keys <= self.current.keys
                        and not run.objection_to_all()
                    ):
                        self.accepted, self.current = trial, run.after

    def _unresolved(self, problem: Problem) -> Finding:
        finding = problem.best
        if finding.fix:
            return with_verdict(finding, self._unproven.get(finding.fix.edits, self._stopped))
        first = candidates_for(problem.symptoms[0])[0]
        if first.fix is None or first.fix.edits not in self._refuted:
            return finding
        tried = f"devfix tried this, and {self._refuted[first.fix.edits]}: {first.fix.title}."
        return dataclasses.replace(first, fix=None, choices=(*finding.choices, tried))


def with_verdict(finding: Finding, unverified_because: str) -> Finding:
    if finding.fix is None:
        return finding
    fix = dataclasses.replace(
        finding.fix, verified=not unverified_because, unverified_because=unverified_because
    )
    return dataclasses.replace(finding, fix=fix)


def composes(evidence: Evidence, fixes: Sequence[Fix]) -> bool:
    """Whether the fixes can all be made, with no two rewriting the same expression."""
    edits = dict.fromkeys(edit for fix in fixes for edit in fix.edits)
    inline = [
        (edit.path, edit.start, edit.end, edit.order)
        for edit in edits
        if not edit.text.endswith(("\n", "\r"))
    ]
    try:
        for path, own in by_path(edits).items():
            apply_edits(evidence.workspace.sources[path], own)
    except DevfixError:
        return False
    return len(inline) == len(set(inline))


def _was_placed_by(attempt: Attempt, origin: str, run: Comparison) -> bool:
    edited = run.lines_of(attempt.fix.edits)
    steps = [step for step in run.after.trace.chain(origin) if step.kind not in MARKERS]
    spans = [span for step in steps[:1] if (span := span_of(step))]
    return any((span.path, line) in edited for span in spans for line in range(span.line, span.end_line + 1))


def _new_symptoms(run: Comparison) -> list[Symptom]:
    new = run.new_mismatches()
    return [symptom for symptom in run.after.symptoms if symptom.key in new]


def _is_suspect(attempt: Attempt, run: Comparison) -> bool:
    operands = (operand for symptom in _new_symptoms(run) for operand in symptom.mismatch.operands)
    return any(_was_placed_by(attempt, operand.origin, run) for operand in operands)


def _may_follow(attempt: Attempt, other: Attempt, run: Comparison) -> bool:
    """Never a fix that undoes this one, or that trades a safe fix for an unsafe one."""
    if other.finding.fix is None or (other.fix.safety, attempt.fix.safety) == ("unsafe", "safe"):
        return False
    for symptom in other.problem.symptoms:
        if symptom.mismatch.kind == "generator" and attempt.finding.rule == other.finding.rule:
            continue
        is_deliberate = symptom.operand.device != "cpu" and not (
            symptom.placement and symptom.placement.chosen == "current"
        )
        if (is_deliberate and attempt.fix.safety == "safe") or (
            symptom.operand.device != "cpu" and _was_placed_by(attempt, symptom.operand.origin, run)
        ):
            return False
    return True


def _merged(attempt: Attempt, others: Sequence[Attempt]) -> Attempt:
    edits = tuple(dict.fromkeys(edit for each in (attempt, *others) for edit in each.fix.edits))
    title = attempt.fix.title.removesuffix(_AND_COMPANIONS) + _AND_COMPANIONS
    fix = dataclasses.replace(attempt.fix, title=title, edits=edits)
    return Attempt(attempt.problem, dataclasses.replace(attempt.finding, fix=fix))


_AND_COMPANIONS = ", with the tensors that it is combined with"
