"""Tells data, which goes to the GPU a batch at a time, from tensors that can be made there."""

import math

import libcst as cst

from devfix.analysis.parsed_file import ParsedFile
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom, is_direct
from devfix.diagnosis.uses import Use, is_module_input, uses
from devfix.trace.records import Span, is_loss

syntax = codemods.syntax
_BLANK = ("zeros", "ones", "empty", "full", "eye")
_NEAR = 4
_LARGE = 1000
_SAMPLE_RATIO = 8


def is_host_data(symptom: Symptom) -> bool:
    """It is if a loader gave it, a loop or a sampler takes pieces of it, or other pieces are moved."""
    placement = symptom.placement
    if placement is None or placement.kind == "batch":
        return True
    operand = symptom.operand
    is_made_in_forward = any(frame.function.endswith(".forward") for frame in placement.frames)
    if operand.holders or operand.optimizer or operand.requires_grad or is_made_in_forward:
        return False
    if (placement.op in _BLANK or not operand.shape) and _is_written_on_gpu(symptom):
        return False  # It is state, such as an optimizer's, though a loop may take it piece by piece.
    if any(
        _is_within(placement.frames[0].span, frame.span)
        for frame in symptom.mismatch.frames
        if placement.frames
    ):
        return False  # It is made anew for this very call.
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
    is_sample = operand.drawn_from >= max(_LARGE, _SAMPLE_RATIO * math.prod(operand.shape))
    is_shared = (is_moved_elsewhere or (is_sample and not operand.is_written)) and not is_made_in_function
    return is_shared or (
        any(map(comes_from_loop, uses(symptom))) and not _is_made_beside_gpu_tensors(symptom)
    )


def _is_made_beside_gpu_tensors(symptom: Symptom) -> bool:
    """Whether the statement that makes it makes others straight on the GPU, as a row of constants does."""
    site, evidence = symptom.origin_site, symptom.evidence
    made = (
        each
        for each in evidence.trace.placements.values()
        if (each.kind, each.device) == ("factory", symptom.target)
    )
    nearby = (each for each in made if site and each.frames and each.frames[0].span.path == site.path)
    return any(
        site and other and site.source.statement(other.node) is site.source.statement(site.node)
        for other in map(evidence.site_of, nearby)
    )


def _is_written_on_gpu(symptom: Symptom) -> bool:
    alike = (each for each in symptom.evidence.symptoms if each.key.root == symptom.key.root)
    return any(each.operand.is_written and each.mismatch.kind == "operands" for each in alike)


def _is_within(inner: Span, outer: Span) -> bool:
    starts_later = (inner.line, inner.column) > (outer.line, outer.column)
    ends_sooner = (inner.end_line, inner.end_column) <= (outer.end_line, outer.end_column)
    return inner.path == outer.path and starts_later and ends_sooner


def comes_from_loop(use: Use) -> bool:
    """Whether the operand is taken from the variable of a `for` loop, or is a batch sliced by one."""
    is_batch = is_module_input(use.symptom) or is_loss(use.symptom.mismatch.op)
    return _follows_loop(use.site.source, use.written.node, by_index=is_batch)


def _follows_loop(source: ParsedFile, value: cst.CSTNode, *, by_index: bool) -> bool:
    indices: list[cst.Name] = []
    while isinstance(value, cst.Subscript | cst.Attribute | cst.Call):
        if isinstance(value, cst.Call) and isinstance(value.func, cst.Name):
            return False  # In a loop over layers or functions, what one returns is no piece of it.
        if by_index and isinstance(value, cst.Subscript):
            indices += [name for part in value.slice for name in source.walk(part, cst.Name)]
        value = value.func if isinstance(value, cst.Call) else value.value
    if any(_follows_loop(source, name, by_index=False) for name in indices):
        return True
    defined = source.definition(value.value, value) if isinstance(value, cst.Name) else None
    if defined is None or not isinstance(defined.node, cst.SimpleStatementLine):
        return defined is not None and isinstance(defined.node, cst.For)
    earlier = defined.value or getattr(defined.node.body[0], "value", None)
    return earlier is not None and _follows_loop(source, earlier, by_index=by_index)


def sibling_moves(symptom: Symptom) -> list[Site]:
    """The transfers, to the device that the operand needs, of the same batch or near its use."""
    evidence, own = symptom.evidence, symptom.placement
    nearby = {(frame.span.path, frame.function) for frame in symptom.mismatch.frames[:_NEAR]}
    moves = {}
    for each in evidence.trace.placements.values():
        source = (
            evidence.placement(each.parent)
            if each.kind == "transfer" and each.device == symptom.target
            else None
        )
        if source is None or source.device != "cpu" or not each.frames or not is_direct(each):
            continue
        is_near = any((frame.span.path, frame.function) in nearby for frame in each.frames)
        if source is own or is_near:
            moves[each.frames[0].span] = each
    sites = (evidence.site_of(each) for each in moves.values())
    return [site for site in sites if site and not isinstance(site.source.parent(site.node), cst.Expr)]
