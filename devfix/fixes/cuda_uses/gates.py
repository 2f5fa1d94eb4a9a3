"""Opens a check that ends the program where there is no GPU."""

import ast

import libcst as cst

from devfix.analysis.code import last_name
from devfix.analysis.cuda.availability import availability, gated_work, is_gpu_setup
from devfix.analysis.cuda.literals import gpu_literal
from devfix.analysis.handlers import errors_of, handler_of
from devfix.analysis.programs import Project
from devfix.common.bundled import codemods
from devfix.fixes.cuda_uses.change import Change, change, choices_at

_TITLE = "Carry on where there is no GPU"


def open_gate(project: Project, gate: ast.AST) -> Change:
    if _is_caught(project, gate):
        return Change("this raises where there is no GPU, and the program may catch that to take another way")
    source = project.source(gate)
    statement = source.statement(project.syntax(gate.test, cst.CSTNode))  # type: ignore[attr-defined]
    is_elif = isinstance(source.parent(statement), cst.If)
    if isinstance(gate, ast.If) and gate.orelse:
        assert isinstance(statement, cst.If)
        return _open_branch(project, gate, statement)
    is_alone = isinstance(gate, ast.If) or codemods.splice.own_line(source, project.syntax(gate, cst.Assert))
    if not is_alone:
        return Change("this ends the program where there is no GPU, and shares its line")
    edits = (
        codemods.gates.open_branch(choices_at(project, gate), statement, ())
        if is_elif
        else codemods.gates.remove_gate(source, statement)
    )
    return change(project, gate, _TITLE, edits + _unused_imports(project, gate, statement))


def _is_caught(project: Project, gate: ast.AST) -> bool:
    """By a handler that names its error. One that catches anything only leaves the proof unknown."""
    raises = [each for each in ast.walk(gate) if isinstance(each, ast.Raise)]
    handlers = (handler_of(project, each, errors_of(each)) for each in raises)
    caught = (getattr(each, "type", None) for each in handlers)
    names = {last_name(part) for each in caught if each for part in ast.walk(each)}
    return any(last_name(each.exc) in names - {""} for each in raises)


def _open_branch(project: Project, gate: ast.If, statement: cst.If) -> Change:
    """The other branch may name the device, and must do nothing that a run with no GPU would miss."""
    is_first = not availability(project, gate.test)
    with_gpu = gate.orelse if is_first else gate.body
    settings = [
        each for each in with_gpu if isinstance(each, ast.Assign) and gpu_literal(project, each.value)
    ]
    branch = statement if is_first else statement.orelse
    if branch and statement.orelse and gated_work(project, gate):
        edits = codemods.gates.keep_branch(
            project.source(gate), statement, statement.orelse if is_first else statement
        )
        return change(project, gate, _TITLE, edits + _unused_imports(project, gate, branch.body))
    is_block = branch is not None and isinstance(branch.body, cst.IndentedBlock)
    if (
        not is_block
        or (is_first and not settings)
        or not all(is_gpu_setup(project, each) for each in with_gpu)
    ):
        return Change(
            "this ends the program where there is no GPU, and its other branch does more than set one up"
        )
    assert branch is not None
    assignments = [project.syntax(each, cst.Assign) for each in settings]
    edits = codemods.gates.open_branch(choices_at(project, gate), branch, assignments)
    return change(project, gate, _TITLE, edits + _unused_imports(project, gate, branch.body))


def _unused_imports(project: Project, gate: ast.AST, removed: cst.CSTNode) -> list[codemods.Edit]:
    path = project.code.path_of(gate)
    is_shared = project.star_importers(path) or len(project.cells_sharing_globals(path)) > 1
    return [] if is_shared else codemods.gates.drop_unused_sys(project.source(gate), removed)
