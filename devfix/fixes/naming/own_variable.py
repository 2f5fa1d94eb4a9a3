"""Gives a function a `device` of its own. One that comes from an argument is not proved to be the GPU."""

import ast
from collections.abc import Sequence

import libcst as cst

from devfix.analysis import scopes
from devfix.analysis.calls import default_of
from devfix.analysis.code import last_name, start_of
from devfix.analysis.cuda.layout import fallback_for
from devfix.analysis.cuda.uses import Use
from devfix.analysis.device_strings import index_of
from devfix.analysis.programs import Project, placed
from devfix.analysis.values.evaluation import evaluate
from devfix.common.bundled import codemods
from devfix.source.text import Edit

NAME = "device"
_ASKING = ("api", "backend", "ids", "flag")


def from_choice(project: Project, function: ast.FunctionDef, uses: Sequence[Use], gpu: str) -> list[Edit]:
    """That GPU wherever there is one. `gpu` is an index, or empty for the current GPU."""
    if _mentions(function) or any(last_name(each) in ("locals", "vars") for each in ast.walk(function)):
        return []
    path, source = project.code.path_of(function), project.source(function)
    at = _statement_around(project, function, min(uses, key=lambda each: start_of(each.node)))
    spelled = codemods.default_device.gpu_code(source, gpu)
    edits = codemods.default_device.define_before(source, at, NAME, spelled, fallback_for(project, path))
    return placed(path, edits)


def from_ignored_parameter(project: Project, function: ast.FunctionDef, uses: Sequence[Use]) -> list[Edit]:
    """For a `device=None` that the function takes and never reads. `uses` are the function's own."""
    code = project.code
    match _mentions(function):
        case [ast.arg() as given] if getattr(default_of(code, given), "value", "") is None:
            values = evaluate(project, code.stand_in(NAME, uses[0].node)).found
            if all(each.value is None or index_of(each.value) == "" for each in values):
                path, at = code.path_of(function), _statement_around(project, function, uses[0])
                source, fallback = project.source(function), fallback_for(project, path)
                return placed(path, codemods.default_device.fill_in_before(source, at, NAME, fallback))
    return []


def from_option(project: Project, function: ast.FunctionDef, uses: Sequence[Use], setting: str) -> list[Edit]:
    """For `args.device`, which may be a string, in a function that asks more than once for a GPU."""
    owner, _, attribute = setting.partition(".")
    binders = scopes.binders(function).get(owner, ())
    is_given = owner != "self" and attribute == NAME and [type(each) for each in binders] == [ast.arg]
    if not is_given or _mentions(function) or sum(each.kind in _ASKING for each in uses) < 2:
        return []
    at = _statement_around(project, function, uses[0])
    edits = codemods.default_device.parse_before(project.source(function), at, NAME, setting)
    return placed(project.code.path_of(function), edits)


def _mentions(function: ast.FunctionDef) -> list[ast.AST]:
    names = (each for each in ast.walk(function) if isinstance(each, ast.Name | ast.arg))
    return [each for each in names if last_name(each) == NAME] + [
        each for each in scopes.binders(function).get(NAME, ()) if not isinstance(each, ast.Name | ast.arg)
    ]


def _statement_around(project: Project, function: ast.FunctionDef, use: Use) -> codemods.Statement:
    statement = next(each for each in function.body if project.code.contains(each, use.node))
    return project.source(function).statement(project.syntax(statement, cst.CSTNode))
