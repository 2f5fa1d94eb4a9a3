"""Stages of a split model that an index picks, as in `self.layers[i](x)`. A trace does not name those."""

import re

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom

devices, syntax = codemods.devices, codemods.syntax


def indexed_stage(site: Site) -> cst.Subscript | None:
    """What the site calls, if an index that may vary picks it, and it can be written twice."""
    called = site.call.func if site.call else None
    if not isinstance(called, cst.Subscript) or syntax.path_text(called):
        return None
    is_plain = syntax.path_text(called.value) and syntax.is_repeatable(site.source, called)
    return called if is_plain else None


def stage_devices(symptom: Symptom, depth: int) -> list[str]:
    """Names for the device of the indexed stage whose weights the operand meets, best first."""
    site = symptom.site(depth)
    stage = indexed_stage(site) if site else None
    weights = [
        each for each in symptom.staying_operands if each.holders and each.holders[0].link == "parameter"
    ]
    if site is None or stage is None or not weights:
        return []
    text = site.source.code(stage)
    in_stage = re.compile(re.escape(syntax.path_text(stage.value)) + r"\[[^\]]*\](\.[a-zA-Z][\w.]*)")
    held_by = (name for each in weights for names in each.names[depth:][:1] for name in names)
    own = [devices.of_tensor(text + found[1]) for name in held_by if (found := in_stage.fullmatch(name))]
    # Not every stage need have a weight of that name.
    return [*own[:1], devices.of_module(text)]
