"""What in the project needs CUDA, file by file."""

import ast
import dataclasses
import functools
import glob
import re
import sysconfig
import warnings
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from devfix.analysis.cuda.availability import is_behind_gpu_test
from devfix.analysis.cuda.uses import uses_in
from devfix.analysis.programs import Project
from devfix.analysis.workspace import Workspace
from devfix.common.phrases import some_of
from devfix.diagnosis.symptoms import Evidence
from devfix.findings.model import Location, Step
from devfix.fixes.cuda_uses.change import Change
from devfix.fixes.cuda_uses.proof import beside_proved
from devfix.fixes.portable.config_files import ConfigFiles
from devfix.fixes.portable.files import read_project
from devfix.fixes.portable.places import Place, places_in
from devfix.source.magics import mask_magics
from devfix.source.patching import is_cell, split_cell, split_lines
from devfix.source.text import Source
from devfix.trace.model import Trace


class Survey:
    def __init__(
        self, root: Path, trace: Trace, traced: Mapping[str, Source], exclude: Sequence[str], folder: Path
    ) -> None:
        """Only the files in `folder` and below get places."""
        files = read_project(root, traced, folder)
        foreign = [*exclude, *map(glob.escape, files.vendored)]
        self._is_foreign = Workspace(files.sources, foreign).is_excluded
        self._is_unwanted = Workspace(files.sources, exclude).is_excluded
        self.workspace = workspace = Workspace(files.sources, [*foreign, *map(glob.escape, files.outside)])
        self.evidence = Evidence(trace, workspace)
        own = [path for path in sorted(files.sources) if not workspace.is_excluded(path)]
        # Excluded code is read only as far as the project imports it, since there may be a great deal.
        everything = Project(workspace, trace, files.sources)
        self._imported = frozenset().union(*map(everything.all_imports_of, own))
        # What imports the folder from outside shows how its functions are called, and which names are taken.
        beside = (
            each for each in files.sources if workspace.is_excluded(each) and not self._is_foreign(each)
        )
        users = (each for each in map(everything.all_imports_of, beside) if not each.isdisjoint(own))
        self.project = Project(workspace, trace, self._imported.union(*users))
        self.unparsed = [
            Step(Location(path, 1, 0, 1, 0), why)
            for path, why in files.unreadable.items()
            if not workspace.is_excluded(path)
        ]
        self.unparsed += [step for path in own for step in self._syntax_error(path)]
        broken = {each.location.path for each in self.unparsed}
        configs = ConfigFiles(
            self.project, root, [each for each in files.configs if not self._is_foreign(each)]
        )
        searched = [each for each in own if each not in broken]
        self._places = functools.partial(places_in, self.project, searched, configs)
        self.file_count = len({split_cell(path)[0] for path in (*own, *broken)})
        self._own = own
        self.places = [*self._places(only_proved=True), *self._imports_of_cuda()]

    @functools.cached_property
    def neater_places(self) -> list[Place]:
        """The same places, in forms that trust the default settings and the trace."""
        proved = {each.node: each.change for each in self.places}
        neater = (
            dataclasses.replace(
                each, change=beside_proved(self.project, each.node, each.change, proved.get(each.node))
            )
            for each in self._places(only_proved=False)
        )
        return [*neater, *self._imports_of_cuda()]

    def notices(self) -> Iterator[str]:
        """What the user has excluded, and may yet stop a run with no GPU."""
        if paths := [
            each for each in sorted(self._imported) if self._is_unwanted(each) and uses_in(self.project, each)
        ]:
            yield f"the project imports excluded code that hard-codes CUDA: {some_of(paths)}"

    def _imports_of_cuda(self) -> Iterator[Place]:
        """Those that lead to vendored code, or to code outside the folder, which gets no rewrite."""
        project, others = self.project, self._imported.difference(self._own)
        needing = {each for each in others if not self._is_unwanted(each) and uses_in(project, each)}
        for path in self._own if needing else ():
            for statement in project.code.import_statements(path):
                files = project.files_of(statement, path) & others
                reached = needing & frozenset().union(*map(project.all_imports_of, files))
                if reached and not is_behind_gpu_test(project, statement):
                    why = f"this imports hard-coded CUDA that gets no rewrite: {some_of(sorted(reached))}"
                    yield Place(statement, project.code.location(statement), Change(why))

    def _syntax_error(self, path: str) -> Iterator[Step]:
        text = self.workspace.text_of(path)
        if self.project.code.tree(path):
            if uses_in(self.project, path) and self.workspace.parsed(path) is None:
                yield Step(Location(path, 1, 0, 1, 0), "libcst, which devfix rewrites with, cannot parse it")
            return
        # Many a notebook has a cell of notes that was never meant to run.
        if is_cell(path) and not re.search("cuda", text, re.IGNORECASE):
            return
        try:
            with warnings.catch_warnings(action="ignore"):
                ast.parse(mask_magics(text) if is_cell(path) else text)
        except (SyntaxError, ValueError) as error:
            lines = split_lines(text)
            line = min(getattr(error, "lineno", None) or 1, len(lines))
            why = f"{getattr(error, 'msg', error)}, for Python {sysconfig.get_python_version()}"
            if re.search(r"\basync\s*=", lines[line - 1]):
                why = "`async` is now a keyword, and torch calls this argument `non_blocking`"
            yield Step(Location(path, line, 0, line, 0), why)
