"""Works out when a test on a counter will change its answer, without running any of the program's calls."""

import ast
import math
import numbers
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache
from types import CodeType, FrameType
from typing import Any

from devfix.runtime.core.private import untraced
from devfix.runtime.fastforward.sites import is_lookup
from devfix.runtime.record.stack import local_variables

Values = Mapping[str, Any]
"""The value of each operand, by its source text. One that could not be read is left out."""
Rates = Mapping[str, Fraction]
"""How much each counter grows in a pass."""

_FUNCTIONS = {"int": int, "min": min, "max": max, "round": round, "float": float}
_FAR = Fraction(10**15)
_MAX_ITEMS = 100


class Condition:
    def __init__(self, text: str) -> None:
        replacer = _Replacer()
        test = replacer.visit(ast.parse(text, mode="eval").body)
        self.operands = tuple(replacer.operands)
        self._test = _compiled(test)
        self._is_periodic = any(isinstance(node, ast.Mod) for node in ast.walk(test))
        self._sides = [
            (_compiled(left), _compiled(right))
            for node in ast.walk(test)
            if isinstance(node, ast.Compare)
            for left, right in zip([node.left, *node.comparators], node.comparators, strict=False)
        ]

    def passes_until_true(self, values: Values, rates: Rates) -> float | None:
        """Infinite if it never will be, None if it depends on more than counters."""
        if not self._sides or not any(operand in rates for operand in self.operands):
            return None
        try:
            for passes in [Fraction(0), *self._crossings(values, rates), _FAR]:
                if self._evaluate(self._test, values, rates, passes):
                    return math.inf if passes == _FAR else math.ceil(passes)
        except Exception:
            return None
        return None if self._is_periodic else math.inf

    def changes(self, values: Values, rates: Rates) -> list[int]:
        """After how many passes the answer first differs from the present one, at each place it does."""
        try:
            now = self._evaluate(self._test, values, rates, 0)
            return [
                passes
                for passes in map(math.ceil, self._crossings(values, rates))
                if self._evaluate(self._test, values, rates, passes) != now
                and self._evaluate(self._test, values, rates, passes - 1) == now
            ]
        except Exception:
            return []

    def _crossings(self, values: Values, rates: Rates) -> list[Fraction]:
        """Where the two sides of a comparison meet, and one pass later."""
        found: set[Fraction] = set()
        for sides in self._sides:
            try:
                (left, right), (next_left, next_right) = (
                    [self._evaluate(side, values, rates, passes) for side in sides] for passes in (0, 1)
                )
                for bound, next_bound in zip(_items(right), _items(next_right), strict=True):
                    gap = Fraction(bound - left)
                    meeting = gap / (gap - Fraction(next_bound - next_left))
                    found |= {meeting, meeting + 1}
            except (ArithmeticError, NameError, TypeError, ValueError):
                continue
        return sorted(passes for passes in found if passes > 0)

    def _evaluate(self, code: CodeType, values: Values, rates: Rates, passes: Fraction | int) -> Any:
        names = {
            f"_{index}": values[operand] + rates[operand] * passes if operand in rates else values[operand]
            for index, operand in enumerate(self.operands)
            if operand in values
        }
        return eval(code, {"__builtins__": _FUNCTIONS}, names)


condition = cache(Condition)


def read(operands: Iterable[str], frame: FrameType) -> dict[str, Any]:
    """The operands that hold plain data in `frame`."""
    values, variables = {}, local_variables(frame)
    for operand in operands:
        node = ast.parse(operand, mode="eval").body
        if not is_lookup(node):
            continue
        try:
            with untraced():
                values[operand] = _plain(eval(_compiled(node), frame.f_globals, variables))
        except Exception:
            continue
    return values


class _Replacer(ast.NodeTransformer):
    """Leaves only arithmetic, with a numbered name for each operand."""

    def __init__(self) -> None:
        self.operands: list[str] = []

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Call(ast.Name(name), arguments, []) if name in _FUNCTIONS:
                return ast.Call(ast.Name(name, ast.Load()), [self.visit(each) for each in arguments], [])
            case (
                ast.BoolOp()
                | ast.BinOp()
                | ast.UnaryOp()
                | ast.Compare()
                | ast.Tuple()
                | ast.List()
                | ast.Set()
            ):
                return self.generic_visit(node)
        if isinstance(node, ast.Constant) or not isinstance(node, ast.expr):
            return node
        self.operands.append(ast.unparse(node))
        return ast.Name(f"_{len(self.operands) - 1}", ast.Load())


def _compiled(node: ast.expr) -> CodeType:
    return compile(ast.fix_missing_locations(ast.Expression(node)), "<condition>", "eval")


def _plain(value: Any) -> Any:
    if value is None or type(value) in (bool, int, float, str):
        return value
    if isinstance(value, numbers.Integral):
        return int(value)
    if type(value) in (list, tuple, set, frozenset, range, dict) and len(value) <= _MAX_ITEMS:
        return tuple(map(_plain, value))
    raise TypeError


def _items(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple | set) else [value]
