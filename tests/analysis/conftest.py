import ast

import pytest

from devfix.analysis.programs import Project
from devfix.analysis.workspace import Workspace
from devfix.source.text import Source
from devfix.trace.model import Trace


@pytest.fixture
def asked(tmp_path):
    """From source text, the project and the argument of its one call of `ask`."""

    def build(text, **modules):
        sources = {f"{name}.py": Source(each) for name, each in {"main": text, **modules}.items()}
        for path, source in sources.items():
            (tmp_path / path).write_text(source.text)
        project = Project(Workspace(sources, root=tmp_path), Trace(), sources)
        [call] = project.code.named("ask", ast.Call)
        return project, call.args[0]

    return build
