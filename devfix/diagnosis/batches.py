"""Tells data, which stays on the CPU and goes to the GPU a batch at a time, from tensors that can be made there."""

import libcst as cst

from devfix.bundled import codemods
from devfix.diagnosis.evidence import Symptom, is_direct
from devfix.diagnosis.transfers import uses
from devfix.diagnosis.workspace import Site

flow, syntax = codemods.flow, codemods.syntax


def is_host_data(symptom: Symptom) -> bool:
    """It is if a loader gave it, a loop goes through it in pieces, or other pieces of it are moved."""
    placement = symptom.placement
    if placement is None or placement.kind == "batch":
        return True
    if symptom.operand.holders:
        return False
    failing = {(frame.span.path, frame.function) for frame in symptom.mismatch.frames[:1]}
    is_made_here = (
        bool(placement.frames) and (placement.frames[0].span.path, placement.frames[0].function) in failing
    )
    placements = symptom.evidence.trace.placements.values()
    discarded = {each.frames[0].span for each in placements if each.kind == "discarded"}
    is_moved_elsewhere = any(
        each.kind == "transfer"
        and each.parent == placement.id
        and each.device != "cpu"
        and each.frames
        and each.frames[0].span not in discarded
        for each in placements
    )
    is_made_in_function = is_made_here and placement.frames[0].function != "<module>"
    return (is_moved_elsewhere and not is_made_in_function) or any(
        comes_from_loop(use.site, use.variable) for use in uses(symptom)
    )


def comes_from_loop(site: Site, path: str) -> bool:
    """Whether `path` is, or is taken straight from, the variable of a `for` loop."""
    name, at = path.replace("[", ".").partition(".")[0], site.node
    while (defined := flow.definition(site.source, name, at)) is not None:
        value = defined.value
        if value is None and isinstance(defined.node, cst.SimpleStatementLine):
            value = getattr(defined.node.body[0], "value", None)
        if value is None:
            return isinstance(defined.node, cst.For)
        while isinstance(value, cst.Subscript | cst.Attribute | cst.Call):
            value = value.func if isinstance(value, cst.Call) else value.value
        if not isinstance(value, cst.Name):
            return False
        name, at = value.value, defined.node
    return False


def sibling_moves(symptom: Symptom) -> list[Site]:
    """The project's transfers of other CPU data to the device that the operand is needed on."""
    evidence, own = symptom.evidence, symptom.placement
    moves = {}
    for each in evidence.trace.placements.values():
        source = evidence.placement(each.parent)
        if each.kind != "transfer" or each.device != symptom.target or not is_direct(each) or not each.frames:
            continue
        is_same_batch = own is not None and source is not None and source.id == own.id
        if is_same_batch or (
            source is not None and source.device == "cpu" and _is_near(symptom, each.frames[-1].function)
        ):
            moves[each.frames[0].span] = each
    sites = (evidence.site_of(each) for each in moves.values())
    return [site for site in sites if site and not isinstance(site.source.parent(site.node), cst.Expr)]


def _is_near(symptom: Symptom, outermost: str) -> bool:
    return any(frame.function == outermost for frame in symptom.mismatch.frames)
