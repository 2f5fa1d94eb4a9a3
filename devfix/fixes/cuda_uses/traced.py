"""The rewrite for one place at which a run failed for lack of a GPU."""

import ast
import functools
from typing import Literal

from devfix.analysis.cuda.copies import needed_copies
from devfix.analysis.cuda.uses import PLACING, Use, uses_in
from devfix.analysis.programs import Project, arguments_of
from devfix.analysis.values.evaluation import evaluate
from devfix.analysis.values.steps import sources_of
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Evidence
from devfix.fixes.cuda_uses.change import Change
from devfix.fixes.cuda_uses.proof import beside_proved, doubt_about_copy, weakest
from devfix.fixes.cuda_uses.rewriting import rewrite
from devfix.fixes.naming.hard_coded import Devices
from devfix.fixes.naming.settings import Seen
from devfix.fixes.proposal import Rewrite

Form = Literal[
    "proved",  # with a GPU it does what the original did, in every run
    "by defaults",  # it may take a setting that is that GPU unless the user says otherwise
    "the user's",  # or the project's `device`, even if that says CPU
]


def rewrite_at(evidence: Evidence, site: Site, form: Form = "proved") -> Rewrite | None:
    """For the hard-coded use that the call at `site` is, holds or reads, or the gate that it is a part of.

    The rewrite's own site is where the use is written, which may be another file. Any two compose.
    """
    project = project_around(evidence, site)
    node = project.code.node_for(site, site.node)
    uses = [each for each in _behind(project, node) if project.site(each.node)] if node else []
    if node is None or not uses:
        return None
    made = _together(_devices(project, form), uses)
    if form != "proved":
        made = beside_proved(project, uses[0].node, made, _together(_devices(project, "proved"), uses))
    if not made.edits:
        return None
    is_here = project.code.contains(node, uses[0].node)
    edits = [codemods.Edit(each.start, each.end, each.text, each.order) for each in made.edits]
    return Rewrite(
        site if is_here else project.site(uses[0].node) or site, made.title, edits, proof=made.proof
    )


def project_around(evidence: Evidence, site: Site) -> Project:
    return _project(evidence, evidence.workspace.linked_to([site.path]))


@functools.lru_cache(maxsize=4)
def _project(evidence: Evidence, files: frozenset[str]) -> Project:
    return Project(evidence.workspace, evidence.trace, files)


@functools.lru_cache(maxsize=12)
def _devices(project: Project, form: Form) -> Devices:
    seen = Seen(follows_user=form == "the user's")
    return Devices(project, seen, only_proved=form == "proved", is_file_by_file=True)


def _together(devices: Devices, uses: list[Use]) -> Change:
    """With the rewrites of the literals behind the settings that these use. All must be in one file."""
    project, path_of = devices.project, devices.project.code.path_of
    path = path_of(uses[0].node)
    changes = [rewrite(devices, each) for each in uses if path_of(each.node) == path]
    origins = [each for one in changes for each in one.origins if path_of(each) == path]
    changes += [rewrite(devices, each) for origin in origins for each in _around(project, origin)]
    edits = list(dict.fromkeys(each for one in changes for each in one.edits))
    if not changes[0].edits or any(each.path != path for each in edits):
        return Change(changes[0].title)
    proofs = [each.proof for each in changes if each.edits]
    if devices.only_proved and any(each.kind in PLACING for each in uses):
        copies = (each for file in sorted(project.program(path)) for each in needed_copies(project, file))
        proofs += [doubt_about_copy(project, each) for each in copies]
    return Change(changes[0].title, edits, proof=weakest(proofs))


def _behind(project: Project, node: ast.AST) -> list[Use]:
    code = project.code
    uses = uses_in(project, code.path_of(node))
    parts = [node]
    if isinstance(node, ast.Call):
        parts += [node.func, *arguments_of(node)]
        parts += [
            each
            for each in [getattr(node.func, "value", None)]
            if each and project.called(each).startswith("torch.cuda.")
        ]
    if own := [each for each in uses if each.node in parts]:
        return own
    origins = [each.origin for part in parts[1:] for each in evaluate(project, part).found]
    origins += [each for part in parts[1:] for each in sources_of(code, part).found]
    if read := [use for origin in dict.fromkeys(origins) for use in _around(project, origin)]:
        return list(dict.fromkeys(read))
    return [each for each in uses if each.kind == "gate" and code.contains(each.node, node)]


def _around(project: Project, origin: ast.AST) -> list[Use]:
    uses = uses_in(project, project.code.path_of(origin))
    return [
        each
        for each in uses
        if each.kind in ("literal", "legacy", "api") and project.code.contains(each.node, origin)
    ]
