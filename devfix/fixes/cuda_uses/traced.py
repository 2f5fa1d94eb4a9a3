"""The rewrite for one place at which a run failed for lack of a GPU."""

import ast
import functools

from devfix.analysis.cuda.uses import Use, uses_in
from devfix.analysis.programs import Project, arguments_of
from devfix.analysis.values.evaluation import evaluate
from devfix.analysis.values.steps import sources_of
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Evidence
from devfix.fixes.cuda_uses.rewriting import rewrite
from devfix.fixes.naming.hard_coded import Devices
from devfix.fixes.naming.settings import Seen
from devfix.fixes.proposal import Rewrite


def rewrite_at(evidence: Evidence, site: Site, *, follows_user: bool = False) -> Rewrite | None:
    """For the hard-coded use that the call at `site` is, holds or reads, or the gate that it is a part of.

    The rewrite's own site is where the use is written, which may be another file. Any two compose.
    With a GPU it does what the original did, unless it `follows_user`: it may then use a `device` of the
    project's that is set to the CPU, or to what the source does not tell.
    """
    devices = _devices(evidence, evidence.workspace.linked_to([site.path]), follows_user)
    project = devices.project
    node = project.code.node_for(site, site.node)
    uses = [each for each in _behind(project, node) if project.site(each.node)] if node else []
    if not uses:
        return None
    path = project.code.path_of(uses[0].node)
    changes = [rewrite(devices, each) for each in uses if project.code.path_of(each.node) == path]
    for origin in [each for one in changes for each in one.origins]:
        changes += [
            rewrite(devices, each)
            for each in _around(project, origin)
            if project.code.path_of(origin) == path
        ]
    edits = dict.fromkeys(each for one in changes for each in one.edits)
    if not changes[0].edits or any(each.path != path for each in edits):
        return None
    is_here = node is not None and project.code.contains(node, uses[0].node)
    return Rewrite(
        site if is_here else project.site(uses[0].node) or site,
        changes[0].title,
        [codemods.Edit(each.start, each.end, each.text, each.order) for each in edits],
    )


def project_around(evidence: Evidence, site: Site) -> Project:
    return _devices(evidence, evidence.workspace.linked_to([site.path]), False).project


@functools.lru_cache(maxsize=8)
def _devices(evidence: Evidence, files: frozenset[str], follows_user: bool) -> Devices:
    project = Project(evidence.workspace, evidence.trace, files)
    return Devices(project, Seen(follows_user=follows_user), is_file_by_file=True)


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
