"""What decides the device that an expression names."""

import ast
from collections.abc import Iterator

from devfix.analysis.calls import root_name
from devfix.analysis.code import Code, last_name
from devfix.analysis.options import parses_arguments
from devfix.analysis.values.kinds import values_of
from devfix.analysis.values.steps import sources_of
from devfix.analysis.variables import is_on_self, writers

_HOPS = 6


def _is_parsed(code: Code, node: ast.AST) -> bool:
    return (
        last_name(node) in ("args", "opt", "opts")
        or parses_arguments(node)
        or any(parses_arguments(each) for each in sources_of(code, node).found)
    )


def follows_tensor(code: Code, node: ast.AST) -> bool:
    """Whether the setting is read from a tensor or a module each time, as in `device = x.device`."""
    if isinstance(node, ast.Attribute) and node.attr == "device" and root_name(node) != "torch":
        return (
            (not writers(code, node) and not _is_parsed(code, node.value))
            or isinstance(node.value, ast.Call | ast.Subscript)
            or (not is_on_self(node) and bool(values_of(code, node.value).found))
        )
    sources = [each for each in sources_of(code, node).found if code.scope_of(each) is code.scope_of(node)]
    return isinstance(node, ast.Name) and any(
        isinstance(each, ast.Attribute) and follows_tensor(code, each) for each in sources
    )


def expressions_behind(code: Code, node: ast.AST, hops: int = _HOPS) -> Iterator[ast.AST]:
    """Every expression that goes into the value, with the tests that choose among its assignments."""
    pending, seen = [(node, hops)], set()
    while pending:
        current, left = pending.pop()
        for part in ast.walk(current):
            if part in seen:
                continue
            seen.add(part)
            yield part
            sources = sources_of(code, part).found if left and not _is_parsed(code, part) else []
            pending += [(each, left - 1) for each in sources[:_HOPS]]
            for each in sources if len(sources) > 1 else ():
                block = code.parent(code.parent(each) or each)
                if isinstance(block, ast.If) and isinstance(code.parent(each), ast.Assign):
                    pending.append((block.test, left - 1))
