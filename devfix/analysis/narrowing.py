"""What the tests around an expression rule out, as in `if mask is not None:`."""

import ast
from collections.abc import Iterator

from devfix.analysis.code import Code, last_name, start_of

NOT_TENSORS = frozenset({"None", "number", "list", "dict", "array"})
_TYPES = {
    "float": "number",
    "int": "number",
    "Number": "number",
    "list": "list",
    "tuple": "list",
    "dict": "dict",
    "Mapping": "dict",
    "ndarray": "array",
}
_LEAVING = ast.Return | ast.Raise | ast.Continue | ast.Break


def ruled_out(code: Code, node: ast.AST) -> frozenset[str]:
    if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
        return frozenset()
    text = ast.unparse(node)
    return frozenset(
        kind for test, holds in _known_at(code, node, text) for kind in _excluded(test, holds, text)
    )


def _known_at(code: Code, node: ast.AST, text: str) -> Iterator[tuple[ast.expr, bool]]:
    """Each test whose outcome is known where `node` is."""
    child = node
    for around in code.ancestors(node):
        if isinstance(around, ast.If | ast.IfExp) and child is not around.test:
            yield (
                around.test,
                child is around.body or (isinstance(around.body, list) and child in around.body),
            )
        elif isinstance(around, ast.BoolOp):
            earlier = (each for each in around.values if start_of(each) < start_of(child))
            yield from ((each, isinstance(around.op, ast.And)) for each in earlier)
        for block in (getattr(around, "body", None), getattr(around, "orelse", None)):
            if isinstance(block, list) and child in block:
                yield from _settled_by(block[: block.index(child)], text)
        if isinstance(around, ast.FunctionDef):
            return
        child = around


def _settled_by(statements: list[ast.stmt], text: str) -> Iterator[tuple[ast.expr, bool]]:
    for statement in statements:
        if isinstance(statement, ast.Assert):
            yield statement.test, True
        while isinstance(statement, ast.If):
            stores = (
                each for part in statement.body for each in ast.walk(part) if isinstance(each, ast.Assign)
            )
            is_replaced = any(ast.unparse(target) == text for each in stores for target in each.targets)
            if is_replaced or isinstance(statement.body[-1], _LEAVING):
                yield statement.test, False
            statement = statement.orelse[0] if statement.orelse else ast.Pass()


def _excluded(test: ast.expr, holds: bool, text: str) -> frozenset[str]:
    match test:
        case ast.UnaryOp(ast.Not(), inner):
            return _excluded(inner, not holds, text)
        case ast.BoolOp(operator, parts) if isinstance(operator, ast.And) == holds:
            return frozenset(kind for part in parts for kind in _excluded(part, holds, text))
        case ast.BoolOp(ast.Or() | ast.And(), parts) if not holds:
            # `if x is None and needed: x = ...` is taken to cover the cases in which `x` is used.
            return frozenset(kind for part in parts for kind in _excluded(part, holds, text))
        case ast.Compare(left, [operator], [ast.Constant(None)]) if ast.unparse(left) == text:
            return frozenset({"None"} if isinstance(operator, ast.IsNot | ast.NotEq) == holds else ())
        case ast.Call(args=[first, *rest]) if ast.unparse(first) == text:
            words = {last_name(each) for part in rest for each in ast.walk(part)} | {last_name(test)}
            if words & {"is_tensor", "Tensor"}:
                return NOT_TENSORS if holds else frozenset({"cpu", "placed"})
            if "hasattr" in words:
                return NOT_TENSORS if holds else frozenset()
            return frozenset() if holds else frozenset(_TYPES[word] for word in words & _TYPES.keys())
    return frozenset()


def conditions_of(code: Code, node: ast.AST) -> Iterator[tuple[ast.expr, bool]]:
    """Each test that decides whether `node` runs, with the outcome at which it does."""
    child = node
    for around in code.ancestors(node):
        if isinstance(around, ast.If | ast.IfExp) and child is not around and child is not around.test:
            body = around.body if isinstance(around.body, list) else [around.body]
            yield around.test, child in body
        elif isinstance(around, ast.BoolOp) and child in around.values:
            earlier = around.values[: around.values.index(child)]
            yield from ((each, isinstance(around.op, ast.And)) for each in earlier)
        for block in (getattr(around, name, None) for name in ("body", "orelse")):
            for each in block[: block.index(child)] if isinstance(block, list) and child in block else ():
                if isinstance(each, ast.If) and isinstance(each.body[-1], ast.Return | ast.Continue):
                    yield each.test, False
        child = around
