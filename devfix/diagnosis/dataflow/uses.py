"""The places, from the failing call outwards, where the source handles a misplaced operand."""

import functools
from dataclasses import dataclass

import libcst as cst

from devfix.bundled import codemods
from devfix.diagnosis.dataflow.spelling import Written, variable, written
from devfix.diagnosis.evidence.symptoms import Symptom, is_direct
from devfix.diagnosis.evidence.workspace import Site

flow, syntax = codemods.flow, codemods.syntax


@dataclass(frozen=True)
class Use:
    symptom: Symptom
    depth: int
    site: Site
    written: Written

    @functools.cached_property
    def variable(self) -> str:
        return "" if self.written.container else variable(self.site, self.written.node, self.symptom.operand)


@functools.lru_cache(maxsize=4096)
def uses(symptom: Symptom) -> list[Use]:
    """Each frame that handles the operand. An input that was never moved is best moved by the outermost."""
    found = []
    for depth in range(len(symptom.mismatch.frames)):
        site, spelled = symptom.site(depth), written(symptom, symptom.operand, depth)
        if site and spelled:
            found.append(Use(symptom, depth, site, spelled))
    if is_module_input(symptom) and not symptom.mismatch.in_replica:
        found.sort(key=lambda use: -use.depth if calls_placed_module(use) else 0)
    return found


def is_module_input(symptom: Symptom) -> bool:
    has_weights = any(
        each.holders and each.holders[0].link in ("parameter", "buffer") for each in symptom.anchors
    )
    return has_weights and not symptom.operand.holders and not is_direct(symptom.mismatch)


def calls_placed_module(use: Use) -> bool:
    called = use.site.bindings.get(syntax.path_text(use.site.call.func)) if use.site.call else None
    return called is not None and called.kind == "module" and called.device == use.symptom.target


def is_used_whole(use: Use) -> bool:
    """Not so for `data[i]`: moving `data` to get at one piece could fill the GPU."""
    reads = (
        node for text, node in syntax.paths_in(use.site.source, use.written.node) if text == use.variable
    )
    is_sliced = any(isinstance(use.site.source.parent(node), cst.Subscript) for node in reads)
    return not is_sliced or use.symptom.operand.device != "cpu"


def where_collected(use: Use) -> list[cst.BaseExpression]:
    """What is appended to the list that `use` reads."""
    node, source = use.written.node, use.site.source
    while isinstance(node, cst.Subscript) and isinstance(node.slice[0].slice, cst.Slice):
        node = node.value
    text = syntax.path_text(node)
    owner = source.enclosing(node, cst.ClassDef) if text.startswith("self.") else flow.scope_of(source, node)
    return [
        call.args[0].value
        for call in source.walk(owner or node, cst.Call)
        if text and syntax.path_text(call.func) == f"{text}.append" and len(call.args) == 1
    ]
