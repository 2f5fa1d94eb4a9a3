"""An edit may be harmless and still make no sense. These are the ways that the trace or the source shows."""

import math
from collections.abc import Sequence

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.device_values import trails
from devfix.diagnosis.symptoms import Symptom
from devfix.diagnosis.uses import when_moved
from devfix.findings.model import Proof
from devfix.fixes.effects import Effect

_WHOLE_TABLE = "it moves a whole table of which only some rows are read"
_ASKS_FOR_CPU = "the program asks for the CPU here, which may be on purpose"
REASONS = (_WHOLE_TABLE, _ASKS_FOR_CPU)
_LOOKUPS = ("__getitem__", "embedding", "embedding_bag", "index_select", "gather", "take")
_LARGE_TABLE = 2**22
"""In elements."""


def objection(symptom: Symptom, effects: Sequence[Effect], *, is_at_use: bool) -> Proof | None:
    if symptom.operand.device != "cpu" or any(each.device == "cpu" or each.copies for each in effects):
        return None
    return _moves_table(symptom, is_at_use) or (None if is_at_use else _overrules_cpu(symptom, effects))


def _moves_table(symptom: Symptom, is_at_use: bool) -> Proof | None:
    table, site = symptom.operand, symptom.site()
    is_table = table.slot[0] == (1 if symptom.mismatch.op.startswith("embedding") else 0)
    if (
        symptom.mismatch.op not in _LOOKUPS
        or not is_table
        or not (site and isinstance(site.node, cst.BaseExpression))
    ):
        return None
    rows = when_moved(site, site.node)
    # A table that the source sends to the same device as its rows is meant to be there.
    moves_rows = rows is not site.node and not _is_sent_alike(symptom, site, rows)
    if math.prod(table.shape) >= _LARGE_TABLE or moves_rows:
        return Proof("unknown", _WHOLE_TABLE, site.location)
    return None


def _is_sent_alike(symptom: Symptom, site: Site, rows: cst.BaseExpression) -> bool:
    named = codemods.syntax.device_argument(site.source, rows) if isinstance(rows, cst.Call) else None
    senders = (symptom.evidence.site_of(each.placement) for each in trails(symptom))
    return any(
        named and each and each.device_argument and named.deep_equals(each.device_argument)
        for each in senders
    )


def _overrules_cpu(symptom: Symptom, effects: Sequence[Effect]) -> Proof | None:
    """The source spells out that this stays on the CPU, and the edit would keep it elsewhere."""
    site = symptom.origin_site
    is_kept = any(each.how in ("created-there", "buffer", "module") for each in effects)
    if not (is_kept and site and site.call and symptom.placement and symptom.placement.kind != "load"):
        return None
    named = site.device_argument
    if codemods.syntax.callee(site.call) == "cpu" or (
        named and "cpu" in site.source.code(named).replace("'", '"').split('"')[1:2]
    ):
        return Proof("unknown", _ASKS_FOR_CPU, site.location)
    return None
