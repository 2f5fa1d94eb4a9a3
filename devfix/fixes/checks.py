"""A device check of the program's own is there to refuse a misplaced tensor, and must go on doing so."""

import re

from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Rank, Rewrite
from devfix.trace.records import CHECK

_ONLY_CHECKS = re.compile(r"check|assert|valid|verif|ensure|require|same_device", re.IGNORECASE)


def evades_check(symptom: Symptom, rewrite: Rewrite, rank: Rank) -> bool:
    """Whether the rewrite hands the check a copy, or moves whatever arrives just before it is checked."""
    if symptom.mismatch.op != CHECK or symptom.mismatch.kind == "wrong-check":
        return False
    for depth in range(len(symptom.mismatch.frames)):
        site = symptom.site(depth)
        if site is None or (depth and not _ONLY_CHECKS.search(codemods.syntax.callee(site.call))):
            break
        if site.path == rewrite.site.path and site.shares_scope(rewrite.site):
            start, end = site.source.span(site.source.statement(site.node))
            if rank >= Rank.USE or any(start < each.start < end for each in rewrite.edits):
                return True
    return False
