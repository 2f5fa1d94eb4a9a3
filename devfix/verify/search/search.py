"""Tries candidate fixes on the running program, and keeps those that hold."""

import dataclasses
from collections.abc import Callable, Collection, Sequence

from devfix.diagnosis.symptoms import Evidence, Key, Symptom
from devfix.findings.model import Finding, Fix, edits_of
from devfix.fixes.proposal import Rank
from devfix.launch.options import Options
from devfix.plan.candidates import candidates_for
from devfix.plan.composing import composes
from devfix.plan.problems import Problem, one_per_tensor
from devfix.plan.selection import wanted_problems
from devfix.source.text import Edit
from devfix.trace.records import CHECK, Crash
from devfix.verify.checks import mismatch_gone, no_new_failure
from devfix.verify.comparison import Comparison, place_of
from devfix.verify.phrases import INTERRUPTED, at
from devfix.verify.search.attempts import Attempt, may_be_needless, may_end
from devfix.verify.search.follow_ups import flaw_of, needs_of, suspects_in
from devfix.verify.search.what_remains import Remains
from devfix.verify.verdict import Verdict, at_the_end, harm_of, refuted, unchecked, with_verdict
from devfix.verify.verifier import FIX_CHECKS, Verifier

MAX_RUNS = 40
_MAX_REMOVALS = 4
"""How many accepted fixes are left out, one run each, to see if they are needless."""
_MAX_OTHER_CANDIDATES = 8


class Search:
    def __init__(self, verifier: Verifier, options: Options) -> None:
        self.verifier, self.runs, self.options = verifier, verifier.runs, options
        self.accepted: list[Attempt] = []
        self.current = self.runs.original
        """The run with every accepted fix in place."""
        self._known: set[Key] = set(self.current.keys)
        self._verdicts: dict[Attempt, Verdict] = {}
        self._failed: dict[tuple[Edit, ...], Verdict] = {}
        """By the edits of each fix that is refuted, or that was run and stays unchecked."""
        self._failed_together: set[frozenset[Edit]] = set()
        """All the edits of each run that refuted a batch."""
        self._tried_instead: set[frozenset[Edit]] = set()
        self._unrelated: set[tuple[tuple[Edit, ...], Key]] = set()
        """A fix that holds, with a symptom that it was offered for and has no bearing on."""
        self.further: list[Search] = []
        """Those that went on from this one, in the program's other runs."""
        self._inherited: list[Attempt] = []
        self._reported: set[Key] = set()
        """The symptoms that an earlier search has left."""

    def continued(self, verifier: Verifier, current: Evidence) -> "Search":
        """In another run. `current` is that run with every accepted fix."""
        search = Search(verifier, self.options)
        search.accepted, search._inherited, search.current = [*self.accepted], [*self.accepted], current
        search._known |= current.keys
        search._failed = self._failed
        search._reported = {one.key for each in (self, *self.further) for one in each.current.symptoms}
        if self.runs.was_interrupted:
            # `current` may then lack the fixes.
            search._reported.update(*(each.problem.keys for each in self.accepted))
        self.further.append(search)
        return search

    @property
    def fixes(self) -> list[Fix]:
        return [each.fix for each in self.accepted]

    def findings(self) -> list[Finding]:
        while (batch := self._next_batch()) and self._may_run():
            # The program's own check may be failing only because of the candidate that was chosen.
            if not (
                any(key.op == CHECK for each in batch for key in each.problem.keys)
                and self._try_other_candidates()
            ):
                self._try(batch)
        self._drop_needless()
        self._try_other_candidates()
        problems = self._open_problems(self.current)
        given_up = [each for each in problems if not self._is_untried(each)]
        remains = Remains(self.runs, self.current, given_up)
        tried = [
            each.problem.reported(with_verdict(each.finding, remains.verdict(each, self._verdicts[each])))
            for each in self.accepted
            if each not in self._inherited
        ]
        return tried + [each.reported(self._unresolved(each)) for each in problems]

    def verify(self, fixes: Sequence[Fix], comments: Collection[Fix]) -> tuple[list[Verdict], Evidence]:
        """Runs the program with just these fixes. Gives a verdict for each, and the run."""
        if not fixes:
            return [], self.runs.original
        attempts = [None if fix in comments else self._attempt_behind(fix) for fix in fixes]
        verdicts, after = self._verify(fixes, attempts)
        judged = {at for at, each in enumerate(attempts) if self._keys_of(each)}
        for search in self.further:
            # Each fix is judged in the runs that showed its mismatches.
            if own := {at for at, each in enumerate(attempts) if search._keys_of(each)}:
                there, _ = search._verify(fixes, attempts)
                due = {at for at in own if at not in judged or verdicts[at].holds}
                verdicts = [there[at] if at in due else each for at, each in enumerate(verdicts)]
                judged |= own
        return verdicts, after

    def _keys_of(self, attempt: Attempt | None) -> set[Key]:
        return (
            {each.key for each in attempt.problem.symptoms if each.evidence in self.runs}
            if attempt
            else set()
        )

    def _verify(
        self, fixes: Sequence[Fix], attempts: Sequence[Attempt | None]
    ) -> tuple[list[Verdict], Evidence]:
        run = self.verifier.run(self.runs.original, fixes, self._known)
        shared = no_new_failure.check(run).objection
        own = [
            shared or mismatch_gone.check(run, self._keys_of(attempt), fix.edits).objection
            for fix, attempt in zip(fixes, attempts, strict=True)
        ]
        whole = (
            unchecked("another fix failed")
            if all(own)
            else self._verdict(run, [each for each in attempts if each])
        )
        whole = whole if self.runs.is_chosen else at_the_end(whole, run.after.trace)
        verdicts = [objection or harm_of(fix) or whole for fix, objection in zip(fixes, own, strict=True)]
        return verdicts, run.after

    def as_far_as_it_gets(self, fix: Fix, verdict: Verdict, run: Evidence) -> Verdict:
        """`run` has only some of the accepted fixes. What it is left with must not depend on this one."""
        attempt = next((each for each in self.accepted if each.fix.edits == fix.edits), None)
        if attempt is None or not verdict.holds:
            return verdict
        home = next((each for each in self.further if each._keys_of(attempt)), self)
        if home is not self:
            [run] = self.verifier.others.with_edits([home.runs], self.runs.edits_in(run))
        doubt = Remains(home.runs, run, home._open_problems(run)).verdict(attempt, verdict)
        return verdict if doubt.holds else doubt

    def _attempt_behind(self, fix: Fix) -> Attempt | None:
        """A fix that was edited by hand stands for the nearest one."""
        problems = (one for each in (self, *self.further) for one in each._open_problems(each.current))
        attempts = [*self.accepted, *(Attempt(each, each.best) for each in problems)]
        offered = [
            (each.finding.fix, each)
            for attempt in attempts
            for each in (attempt, *(Attempt(attempt.problem, other) for other in attempt.problem.candidates))
            if each.finding.fix
        ]

        def distance(other: Fix) -> tuple[bool, bool, int]:
            own, theirs = (fix.edits or other.edits)[0], other.edits[0]
            return other.edits != fix.edits, own.path != theirs.path, abs(own.start - theirs.start)

        return min(offered, key=lambda row: distance(row[0]))[1] if offered else None

    @property
    def _stopped(self) -> str:
        if self.runs.was_interrupted:
            return INTERRUPTED
        is_spent = self.runs.runner.count >= MAX_RUNS
        return f"{MAX_RUNS} runs were not enough; apply the others and run again" if is_spent else ""

    def _may_run(self) -> bool:
        return not self._stopped

    def _verdict(self, run: Comparison, attempts: Sequence[Attempt]) -> Verdict:
        rules = [rule for each in attempts for rule in each.rules]
        return self.verifier.verdict(
            run, FIX_CHECKS, rules, [symptom for each in attempts for symptom in each.symptoms]
        )

    def _open_problems(self, evidence: Evidence) -> list[Problem]:
        problems = wanted_problems(evidence, self.options, self._has_failed)
        return [each for each in problems if not each.keys <= self._reported and self.runs.counts(each)]

    def _has_failed(self, symptom: Symptom, fix: Fix) -> bool:
        return self._is_refuted(fix) or (fix.edits, symptom.key) in self._unrelated

    def _is_refuted(self, fix: Fix) -> bool:
        return fix.edits in self._failed and self._failed[fix.edits].status == "refuted"

    def _is_untried(self, problem: Problem) -> bool:
        fix = problem.candidates[0].fix
        return fix is not None and fix.edits not in self._failed

    def _next_batch(self) -> list[Attempt]:
        """A problem that the fix of another may end waits for a later batch, and may then need no fix."""
        untried = list(filter(self._is_untried, self._open_problems(self.current)))
        # Those that are harmful are run last, only so that a refuted fix is never shown.
        untried = [each for each in untried if not each.is_harmful] or untried
        attempts = _first_wave(untried)
        # Each check compiles the files, so the fixes are taken singly only if they do not all fit.
        if self._composes([*self.accepted, *(batch := _apart(attempts, lambda _: True))]):
            return batch
        if misfits := [each for each in attempts if not self._composes([*self.accepted, each])]:
            self._failed |= {
                each.fix.edits: refuted("it does not fit with the other fixes") for each in misfits
            }
            return self._next_batch()
        return _apart(attempts, lambda batch: self._composes([*self.accepted, *batch]))

    def _composes(self, attempts: Sequence[Attempt]) -> bool:
        return composes(self.current, [attempt.fix for attempt in attempts])

    def _try(self, batch: list[Attempt]) -> None:
        batch = [attempt for attempt in batch if attempt.problem.keys & self.current.keys]
        if not batch or not self._may_run():
            return
        if len(batch) > 1 and _edits_of([*self.accepted, *batch]) in self._failed_together:
            # The other half of a batch has held, so the fault is in this one.
            self._bisect(batch, [])
            return
        batch, run = self._run_with_follow_ups(batch)
        flawed = {each: flaw for each in batch if (flaw := flaw_of(each))}
        for attempt, flaw in flawed.items():
            self._reject_whole(attempt, refuted(flaw))
        if flawed or not batch:
            return
        verdict = no_new_failure.check(run).objection
        if verdict is None:
            objections = [
                (member, objection)
                for each in batch
                for member in each.members
                if (objection := mismatch_gone.check(run, member.problem.keys, each.fix.edits).objection)
            ]
            for member, objection in objections:
                self._reject(member, objection, run.after.keys)
            if objections:
                return
            verdict = self._verdict(run, batch)
        if verdict.status == "refuted" and len(batch) > 1:
            self._failed_together.add(frozenset(run.edits))
            self._bisect(batch, suspects_in(batch, run))
        elif not verdict.holds or batch[0].fix.is_harmful:
            for attempt in batch:
                self._reject_whole(attempt, (verdict.holds and harm_of(attempt.fix)) or verdict)
        else:
            self.accepted += batch
            self._verdicts |= dict.fromkeys(batch, verdict)
            self.current = run.after
            self._known |= run.after.keys

    def _bisect(self, batch: list[Attempt], suspects: list[Attempt]) -> None:
        last = suspects if 0 < len(suspects) < len(batch) else batch[len(batch) // 2 :]
        self._try([attempt for attempt in batch if attempt not in last])
        self._try(last)

    def _run(self, batch: Sequence[Attempt]) -> Comparison:
        fixes = [attempt.fix for attempt in (*self.accepted, *batch)]
        if self.runs.foresight:
            steps = self._steps_from(batch)
            written = edits_of(each for each in steps[-1] if each.is_allowed(unsafe=self.options.unsafe))
            self.runs.foresight.expect([*map(edits_of, steps)], written, self.current.trace)
        return self.verifier.run(self.current, fixes)

    def _steps_from(self, batch: Sequence[Attempt]) -> list[list[Fix]]:
        """A guess at the fixes of this run and of a suite's next: each holds, and ends all that it may."""
        attempts, steps = list(self.accepted), list[list[Fix]]()
        is_lifted = self.runs.runner.is_lifted
        left = list(filter(self._is_untried, self._open_problems(self.current))) if is_lifted else []
        while not steps or (batch and self._composes([*attempts, *batch])):
            attempts += batch
            steps.append([each.fix for each in attempts])
            left = [each for each in left if not any(may_end(one, each) for one in batch)]
            batch = _apart(_first_wave([each for each in left if not each.is_harmful]), lambda _: True)
        return steps

    def _reject(self, attempt: Attempt, objection: Verdict, remaining: set[Key]) -> None:
        """A fix that placed one tensor right is not blamed for the symptoms of another."""
        own, keys = attempt.problem.candidates[0].fix, attempt.problem.keys
        assert own is not None
        left, ended = keys & remaining, keys - remaining
        if left and ended and not {key.root for key in left} & {key.root for key in ended}:
            self._unrelated |= {(own.edits, key) for key in left}
        else:
            self._failed[own.edits] = objection

    def _reject_whole(self, attempt: Attempt, objection: Verdict) -> None:
        for member in attempt.members:
            self._reject(member, objection, set())

    def _run_with_follow_ups(self, batch: list[Attempt]) -> tuple[list[Attempt], Comparison]:
        """Gives the fixes that are left, and their run. One whose follow-ups may not follow is rejected."""
        run = self._run(batch)
        while (new := run.new_mismatches()) and self._may_run():
            problems = one_per_tensor(each for each in self._open_problems(run.after) if each.keys & new)
            if not (needs := needs_of(batch, problems, run)):
                break
            for need in needs:
                whole = need.as_one_fix(run, unsafe=self.options.unsafe)
                rest = [each for each in batch if each not in need.causes]
                if whole and self._composes([*self.accepted, *rest, whole]):
                    rest.insert(batch.index(need.causes[0]), whole)
                elif not (whole and self._composes([*self.accepted, whole])):
                    span = min(new & set().union(*(each.keys for each in need.problems)), key=repr).span
                    for cause in need.causes:
                        self._reject_whole(cause, refuted(f"it causes a new mismatch{at(span)}"))
                # Otherwise it only clashes with another of this batch, and waits for the next.
                batch = rest
            if not batch:
                break
            run = self._run(batch)
        return batch, run

    def _drop_needless(self) -> None:
        """One fix may place the same tensor as another, which then does nothing."""
        for spare, other in list(may_be_needless(self.accepted))[:_MAX_REMOVALS]:
            is_settled = other in self._inherited
            if spare in self.accepted and other in self.accepted and not is_settled and self._may_run():
                rest = [each for each in self.accepted if each is not spare]
                run = self.verifier.run(self.current, [each.fix for each in rest])
                is_spare = self._is_no_worse(run, spare, other) and not self._returns_elsewhere(spare, run)
                if is_spare and self._verdict(run, [spare]).holds:
                    self.accepted, self.current = rest, run.after
                    other.problem.symptoms += spare.problem.symptoms

    def _returns_elsewhere(self, dropped: Attempt, run: Comparison) -> bool:
        """A fix that this run can do without may be needed by the run that it was made for."""
        others = self.verifier.others
        every = (each for each in (others.main, *others.runs) if each is not self.runs)
        homes = [each for each in every if any(one.evidence in each for one in dropped.symptoms)]
        ended = {place_of(each.key) for each in dropped.symptoms}
        return any(
            ended.intersection(map(place_of, each.keys)) for each in others.with_edits(homes, run.edits)
        )

    def _try_other_candidates(self) -> bool:
        """While the program still fails, another candidate may be what it needs. Tells if one was."""
        before = self.current
        others = [
            (index, Attempt(attempt.problem, candidate))
            for index, attempt in enumerate(self.accepted)
            for candidate in attempt.problem.candidates[1:]
            if candidate.fix and not candidate.fix.is_harmful and attempt not in self._inherited
        ]
        others.sort(key=lambda row: row[1].problem.candidates.index(row[1].finding))
        for index, other in others[:_MAX_OTHER_CANDIDATES]:
            if not (self.current.trace.all(Crash) and not self.current.trace.succeeded and self._may_run()):
                break
            replaced, trial = (
                self.accepted[index],
                [*self.accepted[:index], other, *self.accepted[index + 1 :]],
            )
            edits = _edits_of(trial)
            if edits in self._tried_instead or not self._composes(trial):
                continue
            self._tried_instead.add(edits)
            run = self.verifier.run(self.current, [each.fix for each in trial])
            if run.got_further() and self._is_no_worse(run, other, other):
                verdict = self._verdict(run, [replaced, other])
                if verdict.holds:
                    self.accepted, self.current = trial, run.after
                    self._verdicts[other] = verdict
        return self.current is not before

    def _is_no_worse(self, run: Comparison, ended: Attempt, by: Attempt) -> bool:
        is_sound = run.after.keys <= self.current.keys and not no_new_failure.check(run).objection
        return is_sound and not mismatch_gone.check(run, ended.problem.keys, by.fix.edits).objection

    def _unresolved(self, problem: Problem) -> Finding:
        finding = problem.best
        if finding.fix:
            return with_verdict(finding, self._failed.get(finding.fix.edits) or unchecked(self._stopped))
        first = candidates_for(problem.symptoms[0])[0]
        if first.fix is None or not self._is_refuted(first.fix):
            return finding
        tried = f"devfix tried this, and {self._failed[first.fix.edits].reason}: {first.fix.title}."
        return dataclasses.replace(first, fix=None, choices=(*finding.choices, tried))


def _first_wave(problems: Sequence[Problem]) -> list[Attempt]:
    waves = {
        id(each): (any(map(each.follows, problems)), each.rank > Rank.BATCH, each.rank > Rank.ORIGIN)
        for each in problems
    }
    first = min(waves.values(), default=None)
    wave = sorted((each for each in problems if waves[id(each)] == first), key=lambda each: each.rank)
    return [Attempt(problem, problem.best) for problem in wave]


def _apart(attempts: Sequence[Attempt], fits: Callable[[list[Attempt]], bool]) -> list[Attempt]:
    """As many as fit together, and of which none may do the work of another."""
    batch: list[Attempt] = []
    for attempt in attempts:
        if not any(attempt.problem.may_overlap(each.problem) for each in batch) and fits([*batch, attempt]):
            batch.append(attempt)
    return batch


def _edits_of(attempts: Sequence[Attempt]) -> frozenset[Edit]:
    return frozenset(edit for each in attempts for edit in each.fix.edits)
