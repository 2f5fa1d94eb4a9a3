"""Weights are loaded into a module on the meta device, which has no memory to copy them into.

With `assign=True` the module takes the loaded tensors themselves. It is not offered where that would change a
dtype, untie shared weights, leave an earlier optimizer with the old ones, or share memory with another model.
`to_empty()` is offered only where a strict load then fills every tensor, and no optimizer came before.
"""

import ast
from collections.abc import Iterator

import libcst as cst

from devfix.analysis import weights
from devfix.analysis.calls import classes_of, methods
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite
from devfix.trace.records import EmptyLoad, Mismatch, Placement

RANK = Rank.INTENT
SAFETY = "safe"
ERRORS = ("meta",)
CHANGES = "unfilled"
EXAMPLE = """
saved = {"weight": torch.ones(2, 4), "bias": torch.zeros(2)}
with torch.device("meta"):
    model = nn.Linear(4, 2)
-model.load_state_dict(saved)
+model.load_state_dict(saved, assign=True)
model.to("cuda:0")
"""
splice, syntax = codemods.splice, codemods.syntax


def propose(symptom: Symptom) -> Iterator[Proposal]:
    load = next((each for each in symptom.chain if each.op == "load_state_dict"), None)
    if "offloaded" in symptom.error.facts:
        return
    if load and not _has_earlier_optimizer(symptom, load):
        site = symptom.evidence.site_of(load)
        node = symptom.code.node_for(site, site.node) if site else None
        if (
            site
            and site.call
            and isinstance(node, ast.Call)
            and syntax.callee(site.call) == "load_state_dict"
        ):
            message = "this copies nothing, since the module is on the meta device"
            yield from (Proposal(message, each) for each in _filled(symptom, site, site.call, node))
    elif symptom.mismatch.op == "move" and not load and not _has_earlier_optimizer(symptom, symptom.mismatch):
        message = "the module is moved while it is on the meta device, before it has any weights"
        yield from (Proposal(message, each) for each in _allocated(symptom))


def _has_earlier_optimizer(symptom: Symptom, step: Placement | Mismatch) -> bool:
    """Both fixes give the module new parameters, and an optimizer would go on with the old ones."""
    records = symptom.evidence.trace.records
    start = records.index(symptom.chain[-1]) if symptom.chain else 0
    between = records[start : records.index(step)]
    return any(isinstance(each, Placement) and each.kind == "optimizer" for each in between)


def _filled(symptom: Symptom, site: Site, load: cst.Call, node: ast.Call) -> Iterator[Rewrite]:
    code, source = symptom.code, site.source
    loads = [each for each in symptom.evidence.trace.all(EmptyLoad) if each.span == site.frame.span]
    facts = {*symptom.error.facts, *(fact for each in loads for fact in each.facts)}
    module, line = syntax.receiver(load), splice.own_line(source, load)
    if not (module and node.args and isinstance(node.func, ast.Attribute)) or syntax.keyword(load, "assign"):
        return
    name, is_always_empty = syntax.path_text(module), weights.is_always_empty(code, node.func.value)
    if not name or weights.are_kept_before(code, node):
        return
    is_shared = weights.is_shared(code, node.args[0])
    if is_shared or any(each.needs_copy for each in loads):
        if line and is_always_empty and weights.is_strict(node) and not {"tied", "unsaved"} & facts:
            edits = codemods.statements.move_module_before(source, line, name, '.to_empty(device="cpu")')
            why = "the two models share none" if is_shared else "it keeps its dtypes and its own tensors"
            yield Rewrite(site, f"Give it memory first, so that {why}", edits)
        return
    # A module that has memory may be in an optimizer or on another device, and is loaded as before.
    value = "True" if is_always_empty else f"any(p.is_meta for p in {name}.parameters())"
    edits = splice.add_argument(source, load, f"assign={value}")
    if "tied" not in facts:
        yield Rewrite(site, "Let it take the loaded tensors", edits)
    elif line and _can_tie(symptom, node.func.value):
        edits += splice.insert_after(source, line, f"{name}.tie_weights()")
        yield Rewrite(site, "Let it take the loaded tensors, and tie them again", edits)


def _can_tie(symptom: Symptom, module: ast.AST) -> bool:
    if classes := classes_of(symptom.code, module):
        return all(methods(symptom.code, each, "tie_weights") for each in classes)
    return "transformers" in symptom.code.imports_at(module).values()


def _allocated(symptom: Symptom) -> Iterator[Rewrite]:
    for site, node in list(symptom.nodes())[:1]:
        if not isinstance(node, ast.Call) or weights.are_kept_before(symptom.code, node):
            return
        load = weights.load_after(symptom.code, node)
        if (
            site.call
            and load
            and weights.is_strict(load)
            and not {"tied", "unsaved"} & {*symptom.error.facts}
        ):
            edits = codemods.transfer.as_to_empty(site.source, site.call)
            yield Rewrite(site, "Give it memory there, which the load then fills", edits)
