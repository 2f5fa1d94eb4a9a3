"""`analysis/coverage`, for the nodes of a project."""

import ast

from devfix.analysis import coverage
from devfix.analysis.programs import Project
from devfix.trace.model import Trace


class Coverage:
    def __init__(self, project: Project, trace: Trace) -> None:
        self._code, self._coverage = project.code, coverage.Coverage(trace)

    def ran(self, node: ast.AST) -> bool:
        return self._coverage.evaluated(self._code.path_of(node), self._code.ancestors(node))

    may_have_run = ran
