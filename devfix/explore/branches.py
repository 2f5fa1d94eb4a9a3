"""The places in the source where a setting decides what runs."""

import ast
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from devfix.explore.flow import Flow, name_of
from devfix.trace.records import Value

_LEAVES = (ast.Return, ast.Continue, ast.Break, ast.Raise)


@dataclass(frozen=True, eq=False)
class Branch:
    path: str
    line: int
    """Where the statement starts that makes the choice."""
    test: ast.expr
    """It holds when the branch is taken."""
    nodes: Sequence[ast.AST]

    @property
    def ends_early(self) -> bool:
        """Whether what follows is then left out, with whatever other settings would do there."""
        match self.nodes[-1]:
            case ast.Break() | ast.Return(None) | ast.Raise():
                return True
            case ast.Expr(ast.Call(function)):
                return name_of(function) in ("exit", "quit")
        return False

    def may_be_taken(self, flow: Flow, values: Mapping[str, Value]) -> bool:
        """An `elif`'s own test comes first, since it rules out most values at once."""
        match self.test:
            case ast.BoolOp(ast.And(), tests):
                return all(flow.truth(each, values) is not False for each in reversed(tests))
        return flow.truth(self.test, values) is not False


def branches_in(trees: Mapping[str, ast.Module], flow: Flow) -> Iterator[Branch]:
    tables = {
        name_of(node.targets[0]): node.value
        for tree in trees.values()
        for node in ast.walk(tree)
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Dict)
    }
    for path, tree in trees.items():
        for parent in ast.walk(tree):
            for block in (getattr(parent, name, []) for name in ("body", "orelse", "finalbody")):
                if _goes_on_choosing(parent, block, flow):
                    continue
                for at, statement in enumerate(block if isinstance(block, list) else ()):
                    found = _of_statement(path, statement, block[at + 1 :], tables)
                    yield from (each for each in found if each.nodes and flow.settings_in(each.test))


def _goes_on_choosing(parent: ast.AST, block: object, flow: Flow) -> bool:
    """An `elif` on the same settings adds nothing to the branches of its `if`."""
    match parent:
        case ast.If(test, _, [ast.If(inner)] as orelse) if block is orelse:
            names = flow.settings_in(test)
            return bool(names) and names == flow.settings_in(inner)
    return False


def _of_statement(
    path: str, statement: ast.stmt, later: Sequence[ast.stmt], tables: Mapping[str, ast.Dict]
) -> Iterator[Branch]:
    def branch(test: ast.expr, *nodes: ast.AST) -> Branch:
        return Branch(path, statement.lineno, test, nodes)

    match statement:
        case ast.If(test, body, orelse):
            yield branch(test, *body)
            earlier = [test]
            # An `elif` is a statement of its own, whose test says nothing of the earlier ones.
            while len(orelse) == 1 and isinstance(inner := orelse[0], ast.If):
                yield branch(_all(_not(test), inner.test), *inner.body)
                earlier.append(inner.test)
                test, orelse = ast.BoolOp(ast.Or(), [*earlier]), inner.orelse
            yield branch(_not(test), *(orelse or (later if isinstance(body[-1], _LEAVES) else ())))
        case ast.Match(subject, cases):
            for case in cases:
                patterns = (each for each in ast.walk(case.pattern) if isinstance(each, ast.MatchValue))
                yield from (branch(_equal(subject, each.value), *case.body) for each in patterns)
    heads = (each for each in ast.iter_child_nodes(statement) if isinstance(each, ast.expr | ast.withitem))
    for node in (each for head in heads for each in ast.walk(head)):
        match node:
            case ast.IfExp(test, first, second):
                yield from (branch(test, first), branch(_not(test), second))
            case ast.Subscript(owner, key) | ast.Call(ast.Attribute(owner, "get"), [key, *_]):
                table = owner if isinstance(owner, ast.Dict) else tables.get(name_of(owner))
                for each, value in zip(table.keys, table.values, strict=True) if table else ():
                    if isinstance(each, ast.Constant):
                        yield branch(_equal(key, each), value)


def _not(test: ast.expr) -> ast.expr:
    return ast.UnaryOp(ast.Not(), test)


def _all(*tests: ast.expr) -> ast.expr:
    return ast.BoolOp(ast.And(), list(tests))


def _equal(left: ast.expr, right: ast.expr) -> ast.expr:
    return ast.Compare(left, [ast.Eq()], [right])
