"""Follows a variable back to the expressions that made its value, through assignments, calls and returns."""

import ast
import functools
from collections.abc import Iterator

from devfix.analysis.calls import argument_for, callees, callers, default_of, returned_by
from devfix.analysis.code import last_name
from devfix.analysis.variables import is_on_self, writers
from devfix.fixes.cuda_uses.project import Project

_BUDGET = 200


def origins_of(project: Project, node: ast.AST) -> list[ast.AST]:
    """Where the trail is lost, the variable or the parameter at which it ends stands for the value."""
    found, seen, pending = [], {node}, [node]
    while pending:
        current = pending.pop()
        earlier = list(_one_step_back(project, current)) if len(seen) < _BUDGET else []
        if not earlier or current in earlier:
            found.append(current)
        pending += [each for each in dict.fromkeys(earlier) if each not in seen]
        seen.update(earlier)
    return found or [node]


def _one_step_back(project: Project, node: ast.AST) -> Iterator[ast.AST]:
    code, parent = project.code, project.code.parent(node)
    match node:
        case ast.arg():
            yield from _arguments(project, node)
        case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            whole = code.parent(parent) if isinstance(parent, ast.Tuple) and parent.elts[0] is node else None
            if isinstance(parent, ast.Assign | ast.AnnAssign | ast.NamedExpr) and parent.value:
                yield parent.value
            elif isinstance(whole, ast.Assign) and last_name(whole.value) == "parse_known_args":
                yield whole.value
        case ast.Name() | ast.Attribute() if isinstance(node, ast.Name) or is_on_self(node):
            yield from (each for each in writers(code, node) if project.share_program(node, each))
        case ast.IfExp(_, body, orelse):
            yield from (body, orelse)
        case ast.Call(ast.Attribute(parser, "add_argument_group" | "add_mutually_exclusive_group")):
            yield parser
        case ast.Call():
            for function in callees(code, node):
                if project.share_program(node, function):
                    yield from returned_by(code, function) or [node]


def _arguments(project: Project, parameter: ast.arg) -> Iterator[ast.AST]:
    code = project.code
    for call in callers(code, code.scope_of(parameter)):
        if project.share_program(parameter, call):
            default = default_of(code, parameter) if not has_stars(call) else None
            yield argument_for(code, parameter, call) or default or parameter


@functools.lru_cache(maxsize=2**14)
def callers_above(project: Project, node: ast.AST, hops: int = 3) -> list[ast.AST]:
    """The node, and each call during which it may run."""
    calls = callers(project.code, project.code.scope_of(node)) if hops else []
    own = (each for each in calls if project.share_program(node, each))
    return list(
        dict.fromkeys([node, *(far for each in own for far in callers_above(project, each, hops - 1))])
    )


def has_stars(call: ast.Call) -> bool:
    return any(not each.arg for each in call.keywords) or ast.Starred in map(type, call.args)
