"""Proves from the source that an edit changes nothing wherever the original worked. See docs/safety.md.

`erasing` and `versions` show that it only changes where things are. `symbolic` then runs both versions on
paper, for the programs that `runs` chooses, and `doubts` tells whether any difference is left.
"""

import ast
from collections.abc import Sequence

from devfix.analysis.imports import aliases_in
from devfix.analysis.parsing import parse_source
from devfix.diagnosis.symptoms import Symptom
from devfix.findings.model import Location, Proof
from devfix.safety.doubts import worst_doubt
from devfix.safety.erasing import Eraser
from devfix.safety.runs import attempts
from devfix.safety.symbolic.program import Files
from devfix.safety.symbolic.run import Source
from devfix.safety.versions import Merger, MoreThanPlacementError
from devfix.source.patching.edits import by_path, splice
from devfix.source.text import Edit


def prove(symptom: Symptom, edits: Sequence[Edit]) -> Proof:
    workspace = symptom.evidence.workspace
    trees: dict[str, ast.Module] = {}
    edited: list[ast.AST] = []
    for path, own in by_path(edits).items():
        text = workspace.text_of(path)
        patched = splice(text, own)
        old, new = parse_source(path, text), parse_source.__wrapped__(path, patched)
        if old is None or new is None:
            return Proof("unknown", "devfix cannot read this version of Python", Location(path, 1, 0, 1, 0))
        merger = Merger(Eraser(workspace._imports.aliases(path)))
        try:
            trees[path] = merger.merged(old, new)
        except MoreThanPlacementError as error:
            return Proof("unknown", "it changes more than where a tensor is", _location(Source(path, error.node)))
        edited += merger.edited

    def is_finding(handler: Source) -> bool:
        lines = range(getattr(handler.node, "lineno", 0), getattr(handler.node, "end_lineno", 0) + 1)
        return any(each.span.path == handler.path and each.span.line in lines for each in symptom.mismatch.frames)

    files = Files(workspace._imports, lambda path: trees.get(path) or parse_source(path, workspace.text_of(path)), is_finding)
    for runs in attempts(workspace, files, trees, lambda node: any(each in edited for each in ast.walk(node))):
        if not (worst := worst_doubt(runs)):
            return Proof("proved", "it changes nothing wherever the original worked")
        return Proof("harmful" if worst.kind == "fails" else "unknown", worst.reason, _location(worst.at))
    return Proof("unknown", "there is too much code to follow")


def _location(at: Source) -> Location:
    line = getattr(at.node, "lineno", 1)
    return Location(at.path, line, 0, line, 0)
