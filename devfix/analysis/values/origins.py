"""Which expressions made the value of a variable? It does not look into containers or other objects."""

import ast
import functools
from collections.abc import Iterator

from devfix.analysis.calls import callees, passed_to, results_of
from devfix.analysis.options import parse_unpacked_into, parser_of_group
from devfix.analysis.programs import Project, callers_in_program
from devfix.analysis.values.walk import Answer, ends_of
from devfix.analysis.variables import assigned_value, is_on_self, writers


def origins_of(project: Project, node: ast.AST) -> Answer[ast.AST]:
    """Where the trail is lost, the variable or the parameter at which it ends stands for the value."""
    return ends_of(project.code, node, functools.partial(earlier, project))


def earlier(project: Project, node: ast.AST) -> Iterator[ast.AST]:
    """One step towards the origins."""
    code = project.code
    match node:
        case ast.arg():
            yield from passed_to(code, node, callers_in_program(project, node))
        case ast.Name(ctx=ast.Store()) | ast.Attribute(ctx=ast.Store()):
            yield assigned_value(code, node) or parse_unpacked_into(code, node) or node
        case ast.Name() | ast.Attribute() if isinstance(node, ast.Name) or is_on_self(node):
            yield from (each for each in writers(code, node) if project.share_program(node, each))
        case ast.IfExp(_, body, orelse):
            yield from (body, orelse)
        case ast.Call() if parser := parser_of_group(node):
            yield parser
        case ast.Call():
            for function in callees(code, node):
                if project.share_program(node, function):
                    yield from results_of(code, [function]) or [node]
