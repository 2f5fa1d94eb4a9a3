"""Gives an edit its proof, or the reason why it has none."""

import ast
import functools
import warnings
from collections.abc import Callable, Sequence
from typing import NamedTuple

from devfix.analysis.code import end_of, start_of
from devfix.analysis.parsing import parse_source
from devfix.analysis.workspace import Workspace
from devfix.common.collector import without_collecting
from devfix.diagnosis.symptoms import Symptom
from devfix.findings.model import Location, Proof
from devfix.fixes.effects import Effect
from devfix.safety import sense
from devfix.safety.doubts import later_failures, worst_doubt
from devfix.safety.erasing import Eraser
from devfix.safety.runs import Follower, ways_too_large
from devfix.safety.symbolic.expressions import OTHER_OUTCOME
from devfix.safety.symbolic.logic import TRUE
from devfix.safety.symbolic.operators import MIX
from devfix.safety.symbolic.program import Files
from devfix.safety.symbolic.run import Doubt, Source
from devfix.safety.versions import Merger, MoreThanPlacementError
from devfix.source.patching.edits import by_path, splice
from devfix.source.text import Edit
from devfix.trace.records import Span

Lines = frozenset[tuple[str, int]]

TOO_LARGE = "there is too much code around it to follow"
NEEDS_MOVES = "the batches must then be moved wherever they are used"
_AT_THE_USE = "it only moves an operand of the failing call, which changes nothing wherever that call worked"
_CONTAINED = "every use of the moved value was followed, and none changes wherever the original worked"


class Result(NamedTuple):
    proof: Proof
    may_need_type_guard: bool = False
    leaves_failure: bool = False
    """It is harmless where the original worked, but some run that failed before would fail in a new place."""
    steps: int = 0
    """How much work it took."""


class Followed(NamedTuple):
    result: Result | None
    """None if nothing speaks against the edit."""
    later_failures: Sequence[Doubt] = ()
    steps: int = 0


def prove(symptom: Symptom, edits: tuple[Edit, ...], effects: Sequence[Effect] = ()) -> Result:
    stack = frozenset((each.span.path, each.span.line) for each in symptom.mismatch.frames)
    try:
        result, failures, steps = compare_versions(symptom.evidence.workspace, edits, stack)
    except Exception as error:
        # It meets all of Python. A fault of its own costs this proof, and not the report.
        warnings.warn(
            f"devfix skipped its proof of a fix, which failed: {error!r}", RuntimeWarning, stacklevel=1
        )
        return Result(Proof("unknown", "devfix failed to follow this code"))
    if result and any(each.how == "left-on-host" for each in effects):
        # Verification adds the moves where the batches are used, and the whole is then proved anew.
        result = Result(Proof("unknown", NEEDS_MOVES, result.proof.location))
    elif result is None and (unseen := _unseen(symptom, failures)):
        result = Result(unseen, leaves_failure=True)
    elif result is None:
        is_at_use = _is_at_use(symptom, edits)
        objection = sense.objection(symptom, effects, is_at_use=is_at_use)
        result = Result(objection or Proof("proved", _AT_THE_USE if is_at_use else _CONTAINED))
    return result._replace(steps=steps)


def _unseen(symptom: Symptom, failures: Sequence[Doubt]) -> Proof | None:
    """Where a new mix runs, verification sees it and moves the other tensor too, unless that is a table."""
    original = symptom.evidence
    while original.earlier:
        original = original.earlier
    # The call that is being fixed may fail for another caller. That of a follow-up needs the first fix too.
    fixed = symptom.key.span if symptom.key in original.keys else None
    for failure in failures:
        at = _location(failure.at)
        is_seen = failure.reason in (MIX, OTHER_OUTCOME) and (at.path, at.line) in symptom.evidence.lines_run
        if not is_seen or _span(failure.at) == fixed:
            return Proof("unknown", f"in a run that failed before, {failure.reason}", at)
    return None


@functools.lru_cache(maxsize=1024)
def compare_versions(workspace: Workspace, edits: tuple[Edit, ...], stack: Lines) -> Followed:
    """What the source alone says of an edit. `stack` has the lines under which the error was raised."""

    def is_finding(handler: Source) -> bool:
        lines = range(getattr(handler.node, "lineno", 0), getattr(handler.node, "end_lineno", 0) + 1)
        return any(path == handler.path and line in lines for path, line in stack)

    # The stack matters only through the handlers that it passes, so most symptoms can share an edit's proof.
    earlier = _comparisons(workspace, edits, frozenset(ways_too_large(workspace, frozenset(by_path(edits)))))
    for answers, found in earlier:
        if all(is_finding(handler) == answer for handler, answer in answers.items()):
            return found
    asked: dict[Source, bool] = {}
    with without_collecting():
        found = _compared(workspace, edits, lambda handler: asked.setdefault(handler, is_finding(handler)))
    earlier.append((asked, found))
    return found


@functools.lru_cache(maxsize=1024)
def _comparisons(
    workspace: Workspace, edits: tuple[Edit, ...], ways_left_out: frozenset[int]
) -> list[tuple[dict[Source, bool], Followed]]:
    """Those made so far, each with the handlers that it asked about, and whether they were the finding."""
    return []


def _compared(
    workspace: Workspace, edits: tuple[Edit, ...], is_finding: Callable[[Source], bool]
) -> Followed:
    trees: dict[str, ast.Module] = {}
    edited: list[ast.AST] = []
    for path, own in by_path(edits).items():
        text = workspace.text_of(path)
        old, new = parse_source(path, text), parse_source.__wrapped__(path, splice(text, own))
        if old is None or new is None:
            return _unknown("devfix cannot read this version of Python", Source(path, ast.Pass()))
        merger = Merger(
            Eraser(workspace.imports.aliases(path), functools.partial(_function, workspace, path))
        )
        try:
            trees[path] = merger.merged(old, new)
        except MoreThanPlacementError as error:
            return _unknown("it changes more than where a tensor is", Source(path, error.node))
        edited += merger.edited

    def tree_of(path: str) -> ast.Module | None:
        return trees.get(path) or parse_source(path, workspace.text_of(path))

    follower = Follower(workspace, Files(workspace.imports, tree_of, is_finding), trees, edited)
    if (runs := follower.runs()) is None:
        found = _unknown(TOO_LARGE, Source(edits[0].path, next(iter(edited), ast.Pass())))
    elif doubt := worst_doubt(runs):
        proof = Proof("harmful" if doubt.is_sure else "unknown", doubt.reason, _location(doubt.at))
        found = Followed(Result(proof, may_need_type_guard=doubt.is_about_type))
    else:
        found = Followed(None, [each._replace(condition=TRUE) for each in later_failures(runs)])
    follower.forget()
    return found._replace(steps=follower.steps)


def _function(workspace: Workspace, path: str, name: str) -> ast.FunctionDef | None:
    first, dot, rest = name.partition(".")
    module, _, own = (workspace.imports.aliases(path).get(first, first) + dot + rest).rpartition(".")
    home = workspace.imports.file_of(module, path) if module else path
    tree = parse_source(home, workspace.text_of(home)) if home else None
    found = [each for each in (tree.body if tree else ()) if getattr(each, "name", "") == own]
    return found[0] if len(found) == 1 and isinstance(found[0], ast.FunctionDef) else None


def _is_at_use(symptom: Symptom, edits: Sequence[Edit]) -> bool:
    if (site := symptom.site()) is None:
        return False
    start, end = site.source.outer_span(site.node)
    return all(
        each.path == site.path and start <= each.start <= end for each in edits if "import " not in each.text
    )


def _unknown(reason: str, at: Source) -> Followed:
    return Followed(Result(Proof("unknown", reason, _location(at))))


def _location(at: Source) -> Location:
    line = getattr(at.node, "lineno", 1)
    return Location(at.path, line, 0, line, 0)


def _span(at: Source) -> Span:
    return Span(at.path, *start_of(at.node), *end_of(at.node))
