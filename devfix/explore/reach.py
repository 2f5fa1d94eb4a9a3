"""Whether an edit can have a bearing on a run."""

import ast

from devfix.analysis.coverage import Coverage
from devfix.analysis.parsing import parse_source
from devfix.analysis.workspace import Workspace
from devfix.source.patching import is_cell
from devfix.source.text import Edit


def may_reach(coverage: Coverage, workspace: Workspace, edit: Edit) -> bool:
    """It cannot if the edit lies in a file, function or branch that the run never entered."""
    is_code = edit.path.endswith(".py") or is_cell(edit.path)
    tree = parse_source(edit.path, workspace.text_of(edit.path)) if is_code else None
    if tree is None:
        return True
    lines = [line for _, line in workspace.lines_of([edit])]
    around: list[ast.AST] = [tree]
    while inner := [
        each
        for each in ast.iter_child_nodes(around[0])
        if isinstance(each, ast.stmt | ast.ExceptHandler)
        if each.lineno <= min(lines) and max(lines) <= (each.end_lineno or 0)
    ]:
        around.insert(0, inner[0])
    return not coverage.is_off_path(edit.path, around)
