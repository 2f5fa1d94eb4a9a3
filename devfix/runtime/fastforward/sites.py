"""What the source says about a loop: how it can end, and what it counts."""

import ast
import builtins
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

LoopNode = ast.For | ast.While

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef, ast.Lambda)
_SUSPENSIONS = (ast.Yield, ast.YieldFrom, ast.Await, ast.AsyncFor, ast.AsyncWith)
_EXIT_CALLS = {"exit", "quit", "_exit"}
_PLAIN_FUNCTIONS = set(dir(builtins)) - {"eval", "map", "next"}
_PLAIN_METHODS = {name for kind in (str, list, dict, set) for name in dir(kind)} - {
    "encode",
    "translate",
    "update",
}
_IDLE_RUNS = 100
_IDLE_PASSES = 1000
_UNKNOWN = "unknown()"


@dataclass(eq=False)
class LoopSite:
    path: str
    line: int
    name: str
    exits: tuple[str, ...] = ()
    """Tests that end the loop when true."""
    assigned: frozenset[str] = frozenset()
    """What the loop writes to."""
    target: str = ""
    """The loop variable, or the first of several, if it may be moved ahead."""
    unpacks: bool = False
    counters: tuple[str, ...] = ()
    """What each pass adds 1 to, if it may be moved ahead."""
    needs_every_pass: bool = False
    """Whether its variable indexes a list that it appends to."""
    comparisons: tuple[str, ...] = ()
    falls_through: bool = True
    """Whether the code after it may run even if it has no end of its own: it does not only `return`."""
    has_last_branch: bool = False
    """Whether it has an exit that can be taken on demand."""
    works: bool = False
    """Whether it has been seen to call a model or to train."""
    runs: int = 0
    is_trainer: bool = False

    def is_idle(self, passes: int = 0) -> bool:
        """A loop that has run often or long without calling a model is not worth the cost of watching."""
        return not self.works and (self.runs > _IDLE_RUNS or passes > _IDLE_PASSES)


@dataclass
class Catalog:
    """The instrumented code of this process."""

    loops: dict[str, LoopSite] = field(default_factory=dict)
    comparisons: defaultdict[str, set[str]] = field(default_factory=lambda: defaultdict(set))
    """By the last name of an operand, since functions that a loop calls test its `epoch` too."""

    def add(self, site: LoopSite) -> str:
        key = f"{site.path}:{site.name}"
        self.loops[key] = site
        return key


def calls_something(loop: ast.AST) -> bool:
    """Other than built-in functions and methods, none of which runs a model."""
    return any(isinstance(node, ast.Call) and not _is_plain(node.func) for node in own_nodes(loop))


def suspends(loop: ast.AST) -> bool:
    """A loop that yields belongs to its consumer, which may ask it for any number of items."""
    return any(isinstance(node, _SUSPENSIONS) or getattr(node, "is_async", False) for node in own_nodes(loop))


def describe(loop: LoopNode, path: str, name: str, *, in_try: bool) -> LoopSite:
    exits = list(_exits(loop.body, None, nested=False))
    tests = [ast.unparse(part) for exit_if, _ in exits if exit_if for part in _parts(exit_if.test, ast.Or)]
    if in_try or any(exit_if is None for exit_if, _ in exits):
        tests.append(_UNKNOWN)
    has_test = isinstance(loop, ast.While) and not isinstance(loop.test, ast.Constant)
    if isinstance(loop, ast.While) and has_test:
        tests += [f"not ({ast.unparse(part)})" for part in _parts(loop.test, ast.And)]
    writes = Counter(
        ast.unparse(node) for node in own_nodes(loop) if isinstance(getattr(node, "ctx", None), ast.Store)
    )
    target, counters = target_of(loop), counters_of(loop)
    movable = {each for each in [target, *counters] if writes[each] == 1}
    if _indexes_history(loop, movable):
        movable.clear()
    ways_out = {kind for _, kind in exits} - {"inner", "raise"}
    return LoopSite(
        path,
        loop.lineno,
        name,
        exits=tuple(tests),
        assigned=frozenset(writes),
        target=target if target in movable else "",
        unpacks=isinstance(loop, ast.For) and isinstance(loop.target, ast.Tuple),
        counters=tuple(each for each in counters if each in movable),
        needs_every_pass=_indexes_history(loop, {target}),
        comparisons=tuple(map(ast.unparse, filter(is_threshold, own_nodes(loop)))),
        falls_through=has_test or ways_out != {"return"},
        has_last_branch=last_branch(loop) is not None,
    )


def target_of(loop: LoopNode) -> str:
    match loop:
        case ast.For(ast.Name(name) | ast.Tuple([ast.Name(name), _])):
            return name
    return ""


def counters_of(loop: LoopNode) -> list[str]:
    return [
        ast.unparse(statement.target)
        for statement in loop.body
        if isinstance(statement, ast.AugAssign)
        and isinstance(statement.op, ast.Add)
        and ast.unparse(statement.value) == "1"
        and is_lookup(statement.target)
    ]


def last_branch(loop: LoopNode) -> ast.If | None:
    """The `if` by which an endless loop is meant to end, unless it is a bare `break`."""
    if isinstance(loop, ast.While) and not isinstance(loop.test, ast.Constant):
        return None
    exits = [
        (exit_if, kind)
        for exit_if, kind in _exits(loop.body, None, nested=False)
        if kind in ("break", "return")
    ]
    exit_ifs = [exit_if for exit_if, _ in exits if exit_if]
    counters = {target_of(loop)} | {
        ast.unparse(node.target) for node in own_nodes(loop) if isinstance(node, ast.AugAssign)
    }
    counted = [
        exit_if
        for exit_if in exit_ifs
        if any(ast.unparse(node) in counters for node in _lookups(exit_if.test))
    ]
    candidates = counted or (exit_ifs if all(kind == "return" for _, kind in exits) else [])
    if not candidates or isinstance(candidates[-1].body[0], ast.Break):
        return None
    return candidates[-1]


def is_threshold(node: ast.AST) -> bool:
    """A comparison whose answer, if it is of a counter, changes only at a few values."""
    return isinstance(node, ast.Compare) and not any(
        isinstance(part, ast.Mod | ast.Is | ast.IsNot) for part in ast.walk(node)
    )


def is_lookup(node: ast.AST) -> bool:
    """`steps`, `args.steps`, `config["steps"]` or `len(loader)`."""
    match node:
        case ast.Attribute(value) | ast.Subscript(value, ast.Constant(str())):
            return is_lookup(value)
        case ast.Call(ast.Name("len"), [value], []):
            return is_lookup(value)
    return isinstance(node, ast.Name)


def last_names(node: ast.AST) -> set[str]:
    """`epoch` for `self.epoch + 1`."""
    if isinstance(node, ast.Name):
        return {node.id}
    if isinstance(node, ast.Attribute):
        return {node.attr}
    return {name for child in ast.iter_child_nodes(node) for name in last_names(child)}


def own_nodes(node: ast.AST) -> Iterator[ast.AST]:
    for child in ast.iter_child_nodes(node):
        yield child
        if not isinstance(child, _SCOPES):
            yield from own_nodes(child)


def _lookups(node: ast.AST) -> Iterator[ast.AST]:
    return filter(is_lookup, ast.walk(node))


def _is_plain(function: ast.expr) -> bool:
    if isinstance(function, ast.Attribute):
        return function.attr in _PLAIN_METHODS
    return isinstance(function, ast.Name) and function.id in _PLAIN_FUNCTIONS


def _parts(test: ast.expr, operator: type[ast.boolop]) -> list[ast.expr]:
    return test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, operator) else [test]


def _exits(
    block: list[ast.stmt], exit_if: ast.If | None, nested: bool
) -> Iterator[tuple[ast.If | None, str]]:
    """Each way out of a block, with the `if` that it stands directly under."""
    for statement in block:
        match statement:
            case ast.Break() if nested:
                # An inner loop often ends on the limit that the outer one tests next.
                if exit_if:
                    yield exit_if, "inner"
            case ast.Break():
                yield exit_if, "break"
            case ast.Return():
                yield exit_if, "return"
            case ast.Expr(ast.Call(function)) if last_names(function) & _EXIT_CALLS:
                yield exit_if, "return"
            case ast.Raise():
                yield exit_if, "raise"
            case ast.If():
                yield from _exits(statement.body, statement, nested)
                yield from _exits(statement.orelse, None, nested)
            case ast.For() | ast.While():
                yield from _exits(statement.body, None, nested=True)
                yield from _exits(statement.orelse, None, nested)
            case _ if not isinstance(statement, _SCOPES):
                clauses = [statement, *getattr(statement, "handlers", ()), *getattr(statement, "cases", ())]
                for clause in clauses:
                    for name in ("body", "orelse", "finalbody"):
                        yield from _exits(getattr(clause, name, []), None, nested)


def _indexes_history(loop: LoopNode, counters: set[str]) -> bool:
    """`losses.append(loss)` and then `losses[epoch]` would fail in an epoch that was jumped to."""
    nodes = list(own_nodes(loop))
    growing = {
        ast.unparse(node.value)
        for node in nodes
        if isinstance(node, ast.Attribute) and node.attr in ("append", "extend")
    }
    return any(
        isinstance(node, ast.Subscript)
        and ast.unparse(node.value) in growing
        and any(ast.unparse(part) in counters for part in _lookups(node.slice))
        for node in nodes
    )
