"""The walk back from an expression. It keeps to a budget, and notes each place where it gives up."""

import ast
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Generic, TypeVar

from devfix.analysis.code import Code
from devfix.analysis.unknown import Unknown
from devfix.analysis.values.gaps import Gap, Reason, gaps_at

T = TypeVar("T")


@dataclass(frozen=True)
class Answer(Generic[T]):
    """`found` is all that the value may be only if `unknown` is empty."""

    found: list[T]
    code: Code
    visited: Sequence[ast.AST] = ()
    gave_up: Sequence[Gap] = ()

    @cached_property
    def unknown(self) -> list[Unknown]:
        """Worked out on demand, since it takes searches that `found` does not need."""
        gaps = (each for node in self.visited for each in gaps_at(self.code, node))
        distinct = dict.fromkeys([*self.gave_up, *gaps])
        return [Unknown(self.code.path_of(node), reason.value, node) for reason, node in distinct]


class Walk(ABC, Generic[T]):
    """For one question. A subclass says in `_find` what a node gives, and calls `values` to go back."""

    MOST_STEPS: ClassVar[int]
    MOST_DEPTH: ClassVar[int]
    VISITS_ONCE: ClassVar[bool] = True
    """What is found inside a circle is partial. A walk that takes decisions from it must not keep it."""

    def __init__(self, code: Code) -> None:
        self._code = code
        self._visited: dict[ast.AST, list[T]] = {}
        self._open: set[ast.AST] = set()
        self._gave_up: list[Gap] = []
        self._steps = 0

    def answer(self, node: ast.AST) -> Answer[T]:
        found = self.values(node) or self._give_up(Reason.EXPRESSION, node)
        return Answer(found, self._code, list(self._visited), self._gave_up)

    def values(self, node: ast.AST) -> list[T]:
        if self.VISITS_ONCE and node in self._visited:
            return self._visited[node]
        self._steps += 1
        if node in self._open:
            return []
        self._visited[node] = []
        if self._steps > self.MOST_STEPS:
            found = self._give_up(Reason.BUDGET, node)
        elif len(self._open) > self.MOST_DEPTH:
            found = self._give_up(Reason.DEPTH, node)
        else:
            self._open.add(node)
            found = list(self._find(node))
            self._open.remove(node)
        self._visited[node] = list(dict.fromkeys(found)) if self.VISITS_ONCE else found
        return self._visited[node]

    def _give_up(self, reason: Reason, node: ast.AST) -> list[T]:
        self._gave_up.append(Gap(reason, node))
        return self._placeholder(node)

    def _placeholder(self, node: ast.AST) -> list[T]:
        """What stands in `found` for a value that is not known."""
        return []

    @abstractmethod
    def _find(self, node: ast.AST) -> Iterator[T]: ...


Step = Callable[[ast.AST], Iterable[ast.AST]]


def ends_of(code: Code, node: ast.AST, step: Step) -> Answer[ast.AST]:
    """Takes `step` again and again. A trail ends where it gives nothing, or gives the node itself."""
    return _Trails(code, step).answer(node)


class _Trails(Walk[ast.AST]):
    MOST_STEPS, MOST_DEPTH = 200, 100

    def __init__(self, code: Code, step: Step) -> None:
        super().__init__(code)
        self._step = step

    def _placeholder(self, node: ast.AST) -> list[ast.AST]:
        return [node]

    def _find(self, node: ast.AST) -> Iterator[ast.AST]:
        steps = list(self._step(node))
        if isinstance(node, ast.BoolOp) and not steps:
            self._give_up(Reason.EXPRESSION, node)
        for each in steps or [node]:
            yield from [node] if each is node else self.values(each)
