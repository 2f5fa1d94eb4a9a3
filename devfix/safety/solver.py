"""Tells whether some clauses can all hold, by the usual search that learns a clause from each conflict.

A variable is a positive number, and its negative stands for its negation.
"""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterable

Clause = list[int]
"""One of these must hold. The first two are watched: the clause is only looked at when one turns false."""


class Solver:
    def __init__(self, spend: Callable[[int], None]) -> None:
        """`spend` is told of the work, and may raise to stop it. The solver is then of no further use."""
        self._spend = spend
        self._watching: dict[int, list[Clause]] = defaultdict(list)
        self._levels: dict[int, int] = {}
        """For each literal that holds, the number of guesses that it took."""
        self._reasons: dict[int, Clause] = {}
        self._trail: list[int] = []
        self._guessed_at: list[int] = []
        self._followed = 0
        self._activity = [0.0]
        self._phases = [0]
        self._queue: list[tuple[float, int]] = []
        self._bump = 1.0
        self._is_contradictory = False

    def variable(self) -> int:
        made = len(self._activity)
        self._activity.append(0.0)
        self._phases.append(-made)
        heapq.heappush(self._queue, (0.0, -made))
        return made

    def add(self, literals: Iterable[int]) -> None:
        self._back_to(0)
        clause = [each for each in dict.fromkeys(literals) if -each not in self._levels]
        if not any(each in self._levels for each in clause):
            self._is_contradictory |= not clause
            self._keep(clause, is_forced=len(clause) == 1)

    def allows(self, assumed: int) -> bool:
        self._back_to(0)
        while not self._is_contradictory:
            if conflict := self._propagate():
                self._is_contradictory = not self._guessed_at
                if self._guessed_at:
                    self._learn(conflict)
            elif -assumed in self._levels:
                break
            elif guess := assumed if assumed not in self._levels else self._most_active():
                self._guessed_at.append(len(self._trail))
                self._assign(guess, [])
            else:
                return True
        return False

    def _keep(self, clause: Clause, *, is_forced: bool) -> None:
        for each in clause[:2] if len(clause) > 1 else ():
            self._watching[each].append(clause)
        if is_forced:
            self._assign(clause[0], clause)

    def _assign(self, literal: int, reason: Clause) -> None:
        self._levels[literal], self._reasons[literal] = len(self._guessed_at), reason
        self._trail.append(literal)

    def _most_active(self) -> int:
        """Zero if all have a value. Otherwise the value that it last had."""
        while self._queue:
            variable = -heapq.heappop(self._queue)[1]
            if variable not in self._levels and -variable not in self._levels:
                return self._phases[variable]
        return 0

    def _propagate(self) -> Clause | None:
        """Assigns all that follows. Gives a clause that can no longer hold, if there is one."""
        holding = self._levels
        while self._followed < len(self._trail):
            false = -self._trail[self._followed]
            self._followed += 1
            clauses, kept = self._watching[false], list[Clause]()
            self._watching[false] = kept
            self._spend(1 + len(clauses) // 2)
            for position, clause in enumerate(clauses):
                if clause[0] == false:
                    clause[0], clause[1] = clause[1], false
                if clause[0] not in holding and self._watch_another(clause):
                    continue
                kept.append(clause)
                if -clause[0] in holding:
                    kept += clauses[position + 1 :]
                    return clause
                if clause[0] not in holding:
                    self._assign(clause[0], clause)
        return None

    def _watch_another(self, clause: Clause) -> bool:
        for position in range(2, len(clause)):
            if -clause[position] not in self._levels:
                clause[1], clause[position] = clause[position], clause[1]
                self._watching[clause[1]].append(clause)
                return True
        return False

    def _learn(self, conflict: Clause) -> None:
        """Follows the reasons back until one literal of the last guess explains the conflict."""
        latest, earlier, seen = set[int](), list[int](), set[int]()
        trail, clause = reversed(self._trail), conflict
        while True:
            for cause in (-each for each in clause):
                if cause not in seen and self._levels.get(cause):
                    seen.add(cause)
                    self._activity[abs(cause)] += self._bump
                    (latest.add if self._levels[cause] == len(self._guessed_at) else earlier.append)(cause)
            last = next(each for each in trail if each in latest)
            latest.remove(last)
            if not latest:
                break
            clause = self._reasons[last]
        self._bump *= 1.05
        earlier.sort(key=self._levels.__getitem__, reverse=True)
        self._back_to(self._levels[earlier[0]] if earlier else 0)
        self._keep([-last, *(-each for each in earlier)], is_forced=True)

    def _back_to(self, level: int) -> None:
        if level < len(self._guessed_at):
            start = self._followed = self._guessed_at[level]
            for literal in self._trail[start:]:
                del self._levels[literal]
                self._phases[abs(literal)] = literal
                heapq.heappush(self._queue, (-self._activity[abs(literal)], -abs(literal)))
            del self._trail[start:], self._guessed_at[level:]
