"""Takes the moves out of the code that a `DataLoader`'s workers run."""

import ast
from collections.abc import Iterator

import libcst as cst

from devfix.analysis import helpers, vocabulary
from devfix.analysis.calls import callers
from devfix.analysis.code import Code, last_name
from devfix.analysis.reach import Occurrence, usages
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Rewrite
from devfix.trace.records import Mismatch, Placement

syntax = codemods.syntax


def kept_on_host(symptom: Symptom) -> Iterator[Rewrite]:
    """One rewrite for all that the workers move, since a batch that is half on the GPU is no better."""
    alike = [each for each in symptom.evidence.symptoms if each.mismatch.kind in ("fork", "inherited")]
    found = [_unmoved(each) for each in alike if each.error.span == symptom.error.span]
    own = _unmoved(symptom)
    if own is None or None in found:
        return
    here = [each for each in found if each and each[0].path == own[0].path]
    edits = dict.fromkeys(edit for _, each in here for edit in each)
    effects = [Effect("left-on-host", site, site.node) for site, _ in here]
    yield Rewrite(here[0][0], "Keep the batch on the CPU", list(edits), effects)


def _unmoved(symptom: Symptom) -> tuple[Site, list[codemods.Edit]] | None:
    is_inherited = symptom.mismatch.kind == "inherited"
    record: Mismatch | Placement | None = symptom.placement if is_inherited else symptom.mismatch
    code, site = symptom.code, symptom.evidence.site_of(record)
    node = code.node_for(site, site.node) if site else None
    if not (site and site.call and node) or symptom.operand.holders:
        return None
    if helpers.only_moves(code, node) and not vocabulary.runs_in_loader(code, node):
        # A comprehension, or a helper that calls itself, has frames of its own.
        name, frames = last_name(code.scope_of(node)), record.frames if record else ()
        outer = next(
            (symptom.evidence.site_at(each) for each in frames if name not in each.function.split(".")), None
        )
        if outer and outer.call and syntax.callee(outer.call) == name:
            moved = [
                each
                for each in syntax.positional(outer.call)
                if "device" not in outer.source.code(each).rpartition(".")[2]
            ]
            return (
                (outer, codemods.transfer.unwrap(outer.source, outer.call, moved[0]))
                if len(moved) == 1
                else None
            )
    if not _serves_only_loader(symptom, node, is_inherited):
        return None
    edits = _without_device(site, site.call)
    return (site, edits) if edits else None


def _serves_only_loader(symptom: Symptom, node: ast.AST, is_inherited: bool, hops: int = 2) -> bool:
    """Code that the main process calls too must go on giving it GPU tensors."""
    code = symptom.code
    function = code.scope_of(node)
    if vocabulary.runs_in_loader(code, node) or isinstance(function, ast.Lambda):
        return True
    if is_inherited:
        return vocabulary.is_in_dataset(code, node) or _only_fills_dataset(code, node)
    return hops > 0 and all(
        _serves_only_loader(symptom, each, False, hops - 1) for each in callers(code, function)
    )


def _without_device(site: Site, call: cst.Call) -> list[codemods.Edit]:
    source, named = site.source, syntax.keyword(call, "device")
    if syntax.callee(call) not in ("to", "cuda"):
        return codemods.splice.remove_argument(source, call, named) if named else []
    return codemods.transfer.remove(source, call) or codemods.transfer.keep_cast(source, call)


def _only_fills_dataset(code: Code, node: ast.AST) -> bool:
    uses = [each for each in usages(code, [Occurrence(node)]) if each.kind != "index"]
    return bool(uses) and all(
        last_name(each.node).endswith("Dataset") or vocabulary.is_in_dataset(code, each.node) for each in uses
    )
