"""The conditions that a failed `assert` or a `raise` stands for, and the values in them."""

import ast
import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from types import FrameType
from typing import Any

from devfix.runtime.core.tables import names
from devfix.runtime.record.source import statements_around

_HARMLESS = names("""
    next iter list tuple set len str zip enumerate values items parameters buffers device get_device
    isinstance is_tensor
""")
"""The only calls that are made again."""
_EQUALITY_HELPERS = ("assertEqual", "assert_equal")
Comprehension = ast.GeneratorExp | ast.ListComp | ast.SetComp


@dataclass(frozen=True)
class Condition:
    frame: FrameType
    node: ast.expr
    must_hold: bool = True
    loops: tuple[ast.comprehension, ...] = ()
    """Those of the comprehensions around it."""

    def part(self, node: ast.expr) -> "Condition":
        inner = tuple(self.node.generators) if isinstance(self.node, Comprehension) else ()
        return dataclasses.replace(self, node=node, loops=self.loops + inner)

    def values(self) -> list[Any]:
        """One for each pass of the loops. None at all if it cannot be told without side effects."""
        listed = (
            ast.ListComp(self.node, list(self.loops)) if self.loops else ast.List([self.node], ast.Load())
        )
        calls = (each.func for each in ast.walk(listed) if isinstance(each, ast.Call))
        if any(getattr(each, "attr", getattr(each, "id", "")) not in _HARMLESS for each in calls):
            return []
        try:
            return list(eval(ast.unparse(listed), {**self.frame.f_globals, **self.frame.f_locals}))
        except Exception:
            return []

    def assigned(self) -> "Condition | None":
        """For a variable, the expression that it was last given above the check."""
        scopes = [each for each in statements_around(self.frame) if isinstance(each, ast.FunctionDef)]
        found = None
        for statement in ast.walk(scopes[-1]) if scopes and isinstance(self.node, ast.Name) else ():
            if isinstance(statement, ast.Assign) and statement.lineno < self.node.lineno:
                target, value = statement.targets[0], statement.value
                is_parallel = isinstance(target, ast.Tuple) and isinstance(value, ast.Tuple)
                pairs = zip(target.elts, value.elts, strict=False) if is_parallel else [(target, value)]  # type: ignore[attr-defined]
                found = next(
                    (each for name, each in pairs if ast.unparse(name) == ast.unparse(self.node)), found
                )
        return dataclasses.replace(self, node=found, loops=()) if found else None


def raises(frame: FrameType) -> bool:
    return any(isinstance(each, ast.Assert | ast.Raise) for each in statements_around(frame)[-1:])


def demanded(frame: FrameType) -> Iterator[Condition]:
    """The single comparisons and flags that the line insists on, or hands to a helper that does."""
    around = statements_around(frame)
    match around[-1:]:
        case [ast.Assert(test)]:
            yield from _parts(Condition(frame, test))
        case [ast.Raise()]:
            for condition in _tested_around(frame, around):
                yield from _parts(condition)
        case [ast.Expr(ast.Call(ast.Attribute(attr=name), [left, right, *_]))] if name in _EQUALITY_HELPERS:
            yield Condition(frame, ast.copy_location(ast.Compare(left, [ast.Eq()], [right]), left))
        case [ast.Expr(ast.Call(func, [test, *_]))]:
            yield from _parts(Condition(frame, test, "False" not in ast.unparse(func)))


def _tested_around(frame: FrameType, around: list[ast.AST]) -> Iterator[Condition]:
    for child, parent in zip(around[::-1], around[-2::-1], strict=False):
        if not isinstance(parent, ast.If):
            # `if same: return`, and then the `raise`.
            body: list[ast.AST] = getattr(parent, "body", [])
            match body[: body.index(child)][-1:] if child in body else []:
                case [ast.If(test, [ast.Return() | ast.Continue()], [])]:
                    yield Condition(frame, test)
            return
        yield Condition(frame, parent.test, must_hold=child not in parent.body)
        # A bare flag, as in `if strict:`, only says whether to raise.
        if not isinstance(parent.test, ast.Name | ast.Attribute):
            return


def _parts(condition: Condition, hops: int = 2) -> Iterator[Condition]:
    match condition.node:
        case ast.UnaryOp(ast.Not(), inner):
            yield from _parts(
                dataclasses.replace(condition, node=inner, must_hold=not condition.must_hold), hops
            )
        case ast.BoolOp(_, values):
            for value in values:
                yield from _parts(condition.part(value), hops)
        case ast.Call(ast.Name("all" | "any"), [inner]) | ast.GeneratorExp(inner) | ast.ListComp(inner):
            yield from _parts(condition.part(inner), hops)
        case ast.Name() if hops and (assigned := condition.assigned()):
            yield from _parts(assigned, hops - 1)
        case _:
            yield condition
