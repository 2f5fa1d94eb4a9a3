"""Finds every place in the project that needs CUDA, with its rewrite or the reason that it has none."""

import ast
import dataclasses
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import libcst as cst

from devfix.analysis.calls import has_stars
from devfix.analysis.code import end_of, last_name, start_of
from devfix.analysis.coverage import Coverage
from devfix.analysis.cuda.copies import NeededCopy, needed_copies
from devfix.analysis.cuda.layout import fallback_for, is_split
from devfix.analysis.cuda.overwritten import is_never_used
from devfix.analysis.cuda.scripted import is_scripted
from devfix.analysis.cuda.uses import PLACING, Use, candidates_in, placings_in, uses_in
from devfix.analysis.programs import Project
from devfix.analysis.variables import statement_of
from devfix.common.bundled import codemods
from devfix.diagnosis.suppression import is_ignored_at
from devfix.diagnosis.symptoms import Evidence
from devfix.findings.model import Location
from devfix.fixes.cuda_uses.api_calls import command_of
from devfix.fixes.cuda_uses.change import Change, change, choices_at, with_harmless_imports
from devfix.fixes.cuda_uses.proof import SAME_WITH_GPU, doubt_about_copy, doubt_about_what_follows
from devfix.fixes.cuda_uses.rewriting import rewrite
from devfix.fixes.naming.hard_coded import Devices, call_of
from devfix.fixes.naming.shared_global import share
from devfix.fixes.portable import checkpoints, mps, precision
from devfix.fixes.portable.config_files import ConfigFiles
from devfix.fixes.portable.switches import Switches
from devfix.source.text import Edit
from devfix.trace.records import Span

RULE = "hard-coded-cuda"
_IMPORTS_TORCH = re.compile(r"^import torch\s*$", re.MULTILINE)


@dataclass(frozen=True)
class Place:
    node: ast.AST
    location: Location
    change: Change


def places_in(
    project: Project, paths: Sequence[str], configs: ConfigFiles, *, only_proved: bool
) -> list[Place]:
    """Without `only_proved` the forms are the neatest, and have no proofs yet."""
    devices = Devices(project, None, only_proved=only_proved)

    def is_wanted(use: Use) -> bool:
        return _is_wanted(project, use.node, call_of(project, use))

    def can_rewrite(use: Use) -> bool:
        return not is_wanted(use) or bool(next(_rewritten(devices, [use])).change.edits)

    candidates = [each for path in paths for each in candidates_in(project, path) if is_wanted(each)]
    uses = [each for path in paths for each in uses_in(project, path)]
    uses = list(filter(is_wanted, uses + Switches(project, configs, paths, can_rewrite).uses(candidates)))
    uses = [each for each in uses if each.kind != "literal" or not is_never_used(project, each.node)]
    branches = {
        branch: covered
        for path in paths
        for branch, covered in precision.branches_for_old_gpus(project, path, uses).items()
        if _is_wanted(project, branch) and any(project.share_program(branch, each.node) for each in uses)
    }
    reached = [each for each in uses if not any(each in covered for covered in branches.values())]
    # Only after a first pass is it known which files want a `device` that they lack.
    list(_rewritten(devices, [each for each in reached if each.kind in PLACING]))
    devices.imported, devices.spelled_out = share(devices)
    places = list(_rewritten(devices, reached))
    if only_proved:
        places = list(_keeping_checks(project, reached, places))
    moved = {
        use: place.location.path
        for use, place in zip(reached, places, strict=True)
        if use.kind in (*PLACING, "flag", "switch") and place.change.edits
    }
    # A place that only follows a tensor is a leftover, in a program that chooses its device elsewhere.
    chosen = {path for use, path in moved.items() if not devices.follows_tensor(use)}
    places += (
        Place(each.test, _location(project, each), precision.rewrite_branch(devices, each, uses))
        for each in branches
    )
    for path in paths:
        is_chosen = not chosen.isdisjoint(project.program(path))
        if is_chosen:
            places += _loads(devices, path)
        if fallback_for(project, path).backend != "cpu":
            found = [*mps.doubles(project, path), *(mps.unblocked_copies(project, path) if is_chosen else ())]
            places += _rewritten(devices, list(filter(is_wanted, found)))
        if not project.program(path).isdisjoint(moved.values()):
            places = _with_copies(devices, path, places)
    places = [_without_repeated_import(project, each) for each in places]
    return sorted(places, key=lambda each: dataclasses.astuple(each.location))


def count_placements(evidence: Evidence) -> int:
    """The hard-coded placements that ran. It reads only the files in which one was seen, so it is quick."""
    bare = (each for each in evidence.trace.placements.values() if each.chosen == "current" and each.frames)
    paths = {each.frames[0].span.path for each in bare} & evidence.workspace.sources.keys()
    own = [each for each in paths if not evidence.workspace.is_excluded(each)]
    project = Project(evidence.workspace, evidence.trace, own)
    coverage, code = Coverage(evidence.trace), project.code

    def ran(node: ast.AST) -> bool:
        return coverage.evaluated(code.path_of(node), code.ancestors(node))

    return sum(
        ran(use.node) and _is_wanted(project, use.node, call_of(project, use)) and not is_split(project, use)
        for path in project.files
        for use in placings_in(project, path, ran)
    )


def _rewritten(devices: Devices, uses: Sequence[Use]) -> Iterator[Place]:
    project, last_command, was_proved = devices.project, None, False
    for use in uses:
        statement = statement_of(project.code, use.node)
        is_command = command_of(project, use) is not None and _has_own_lines(project, statement)
        joins_previous = is_command and _follows(project, statement, last_command)
        try:
            made = rewrite(devices, use, joins_previous=joins_previous)
            # Only one of the two may be written, so each needs its own `if`.
            if joins_previous and (made.proof.status == "proved") != was_proved:
                made = rewrite(devices, use)
        except Exception as error:
            # One odd line should not cost the rest of the project its rewrites.
            made = Change(f"devfix has a fault, and failed to rewrite this: {error!r}")
        last_command = statement if is_command and made.edits else None
        was_proved = made.proof.status == "proved"
        yield Place(use.node, _location(project, use.node), made)


def _keeping_checks(project: Project, uses: Sequence[Use], places: Sequence[Place]) -> Iterator[Place]:
    """A check for a GPU is removed only together with the rewrites that it stands before."""
    pairs = list(zip(uses, places, strict=True))
    unproved = [use for use, place in pairs if place.change.edits and place.change.proof.status != "proved"]
    for use, place in pairs:
        is_removed = use.kind == "gate" and place.change.proof.status == "proved"
        doubt = doubt_about_what_follows(project, use.node, unproved) if is_removed else None
        yield (
            dataclasses.replace(place, change=dataclasses.replace(place.change, proof=doubt))
            if doubt
            else place
        )


def _without_repeated_import(project: Project, place: Place) -> Place:
    """A cell is rewritten as if it were a file, though an earlier one may have imported torch."""

    def is_repeated(edit: Edit) -> bool:
        cells = project.cells_sharing_globals(edit.path)
        earlier = map(project.workspace.text_of, cells[: cells.index(edit.path)])
        return edit.text.strip() == "import torch" and any(map(_IMPORTS_TORCH.search, earlier))

    edits = [each for each in place.change.edits if not is_repeated(each)]
    return dataclasses.replace(place, change=dataclasses.replace(place.change, edits=edits))


def _has_own_lines(project: Project, statement: ast.AST) -> bool:
    line = project.workspace.line
    path, (first, start), (last, end) = (
        project.code.path_of(statement),
        start_of(statement),
        end_of(statement),
    )
    return not line(path, first)[:start].strip() and b";" not in line(path, last)[end:]


def _follows(project: Project, statement: ast.AST, other: ast.AST | None) -> bool:
    if other is None or project.code.parent(other) is not project.code.parent(statement):
        return False
    return start_of(statement) == (end_of(other)[0] + 1, start_of(other)[1])


def _loads(devices: Devices, path: str) -> Iterator[Place]:
    for call in checkpoints.unplaced_loads(devices.project, path):
        if _is_wanted(devices.project, call):
            yield Place(call, _location(devices.project, call), checkpoints.rewrite_load(devices, call))


def _with_copies(devices: Devices, path: str, places: list[Place]) -> list[Place]:
    """A transfer that cannot keep its copy loses its rewrite, and so stays listed."""
    project = devices.project
    for needed in needed_copies(project, path):
        call = needed.call
        if not _is_wanted(project, call) or not project.site(call):
            continue
        # A legacy type that becomes `torch.tensor` always copies.
        if any(each.node is call.func and each.change.title.startswith("Use `") for each in places):
            continue
        own = next((each for each in places if each.node is call), None)
        if needed.is_cut_short:
            places = _doubted(project, needed, places, own)
            continue
        made = _keeping_copy(devices, needed, own.change if own else None)
        places = [each for each in places if each is not own]
        if not made.edits and not own:
            places = _doubted(project, needed, places, None)
        places.append(Place(call, _location(project, call), made))
    return places


def _doubted(project: Project, needed: NeededCopy, places: list[Place], own: Place | None) -> list[Place]:
    """With no rewrite of its `own`, any in the program may be what lets the transfer run with no GPU."""
    program, proof = project.program(project.code.path_of(needed.call)), doubt_about_copy(project, needed)
    return [
        dataclasses.replace(each, change=dataclasses.replace(each.change, proof=proof))
        if (each is own if own else each.location.path in program)
        else each
        for each in places
    ]


def _keeping_copy(devices: Devices, needed: NeededCopy, rewritten: Change | None) -> Change:
    project, call, edits = devices.project, needed.call, rewritten.edits if rewritten else []
    if rewritten and not edits:
        return rewritten
    takes_copy = last_name(call) in ("cpu", "to") or any(each.text == "to" for each in edits)
    if not takes_copy or has_stars(call) or is_scripted(project, call):
        write = ast.unparse(needed.write)
        return Change(f"with no GPU this makes no copy, and `{write}` reaches both tensors: add `.clone()`")
    choices = choices_at(project, call)
    copy = "True" if needed.always and not devices.only_proved else choices.lacks_gpu
    kept = codemods.transfer.keep_copy(project.source(call), project.syntax(call, cst.Call), copy)
    made = change(project, call, "Keep the copy where there is no GPU", kept + choices.imports)
    proof = rewritten.proof if rewritten else SAME_WITH_GPU
    return with_harmless_imports(project, Change(made.title, edits + made.edits, proof=proof))


def _is_wanted(project: Project, *nodes: ast.AST) -> bool:
    """A comment on any line of these protects the place."""
    return not any(is_ignored_at(project.workspace, _location(project, each), RULE) for each in nodes)


def _location(project: Project, node: ast.AST) -> Location:
    shown = node.test if isinstance(node, ast.If) else node
    return project.workspace.location(Span(project.code.path_of(node), *start_of(shown), *end_of(shown)))
