"""Gives the device to a `.to(dtype)` that the tensor passes on its way, which then serves all its uses."""

import ast
from collections.abc import Iterator

from devfix.analysis.code import end_of, start_of
from devfix.analysis.values.steps import sources_of
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.batches import is_host_data
from devfix.diagnosis.symptoms import Symptom, span_of
from devfix.diagnosis.uses import uses
from devfix.fixes import naming
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Rewrite
from devfix.trace.records import Span

_MOST_STEPS = 40


def at_cast(symptom: Symptom) -> Iterator[Rewrite]:
    operand = symptom.operand
    if operand.device != "cpu" or operand.requires_grad or is_host_data(symptom):
        return
    casts = list(_casts_passed(symptom))
    site = symptom.evidence.site_in(casts[0]) if len(casts) == 1 else None
    if site is None or site.call is None:
        return
    for device in _devices(symptom, site):
        edits = codemods.transfer.add_to_cast(site.source, site.call, device)
        effect = Effect("copied", site, site.call, device)
        yield Rewrite(site, f"Move it to `{device}` where it is cast", edits, [effect])


def _casts_passed(symptom: Symptom) -> Iterator[Span]:
    code = symptom.code
    reads = (code.node_for(use.site, use.written.node) for use in uses(symptom) if not use.written.container)
    trail = list(dict.fromkeys(filter(None, reads)))
    for step, node in enumerate(trail):
        match node:
            case ast.Call(ast.Attribute(_, "to")) if len(node.args) + len(node.keywords) == 1:
                span = Span(code.path_of(node), *start_of(node), *end_of(node))
                yield from [span] * _only_cast(symptom, span)
            # What an object keeps may be meant to stay on the CPU.
            case _ if step < _MOST_STEPS and not isinstance(node, ast.Attribute):
                earlier = sources_of(code, node).found
                if isinstance(node, ast.Subscript) and _keeps_rows(node) and not earlier:
                    earlier = [node.value]
                trail += [each for each in earlier if each not in trail]


def _keeps_rows(subscript: ast.Subscript) -> bool:
    """Moving a table to get at a few of its rows could fill the GPU."""
    indices = getattr(subscript.slice, "elts", None) or [subscript.slice]
    return ast.unparse(indices[0]) in (":", "...", "None")


def _only_cast(symptom: Symptom, span: Span) -> bool:
    """The source need not show that the argument is a dtype. In the trace it ran, and placed nothing."""
    evidence, end = symptom.evidence, (span.path, span.end_line, span.end_column)
    placing = (span_of(each) for each in evidence.trace.placements.values())
    return evidence.devices_ending_at.get(end) == {"cpu"} and not any(
        each and (each.path, each.end_line, each.end_column) == end for each in placing
    )


def _devices(symptom: Symptom, cast: Site) -> list[str]:
    """The tensor that gives the dtype is the natural one to give the device too."""
    assert cast.call is not None
    owner, _, attribute = codemods.syntax.path_text(cast.call.args[0].value).rpartition(".")
    model = (owner,) if attribute == "dtype" and owner not in ("", "self") else ()
    for use in uses(symptom):
        if use.site.shares_scope(cast):
            return [each.text for each in naming.best(naming.at_use(symptom, use.depth, cast.node, model))]
    return [codemods.devices.of_tensor(each) for each in model]
