"""Says which tensor is misplaced and how it got there."""

import textwrap

from devfix.diagnosis.spelling import variable, written
from devfix.diagnosis.symptoms import Evidence, Symptom, is_module_move
from devfix.findings.model import Step
from devfix.trace.records import CHECK, ERROR_KINDS, QUIT, Frame, Operand, Placement

_LONGEST_NAME = 32
_LONGEST_ERROR = 100
_FAILURES = {
    "slice-copy": "copies across devices, in backward too",
    "stale-view": "uses the stale view; backward fails",
    "moved-mid-step": "uses the moved parameter; backward fails",
    "non-leaf": "needs the leaf",
    "empty-move": "moves nothing",
    "other-gpu": "lands on the current GPU",
}


def name_of(symptom: Symptom, operand: Operand | None = None) -> str:
    """The operand in the program's own words."""
    operand = operand or symptom.operand
    if symptom.mismatch.kind == "generator" and operand is symptom.operand:
        return "the generator"
    # A check reads a tensor's device, so the tensor is no operand of the failing line.
    site, spelled = symptom.site(), None if symptom.mismatch.op == CHECK else written(symptom, operand)
    if site and spelled:
        code = site.source.code(spelled.node)
        if len(code) > _LONGEST_NAME or "\n" in code:
            code = variable(site, spelled.node, operand)
        if code:
            return f"an item of `{code}`" if spelled.container else f"`{code}`"
    if operand.holders:
        return f"`{operand.holders[0].class_name}.{operand.holders[0].name}`"
    held_by = [name for names in operand.names for name in names]
    return f"`{held_by[0]}`" if held_by else f"an operand of {symptom.mismatch.op.strip('_')}"


def contrast(symptom: Symptom) -> str:
    """For example: `x` is on cpu and `y` is on cuda:0."""
    astray = f"{name_of(symptom)} is on {symptom.operand.device}"
    other = name_of(symptom, symptom.staying_operands[0]) if symptom.staying_operands else ""
    if other not in ("", name_of(symptom)):
        return f"{astray} and {other} is on {symptom.target}"
    return f"{astray} where {symptom.target} is needed"


def step(evidence: Evidence, frame: Frame, note: str) -> Step:
    return Step(evidence.workspace.location(frame.span), note)


def origin_steps(symptom: Symptom) -> list[Step]:
    """From the step that decided the operand's device, oldest first."""
    chain, deciding = symptom.chain, symptom.placement
    relevant = chain[: chain.index(deciding) + 1] if deciding else chain
    return [step(symptom.evidence, each.frames[0], _note(each)) for each in reversed(relevant) if each.frames]


def failure_step(symptom: Symptom) -> list[Step]:
    mismatch = symptom.mismatch
    if mismatch.kind == "cpu-result":
        return []
    if mismatch.op == QUIT:
        note = "with no GPU, the program gives up here"
    elif mismatch.kind in ERROR_KINDS and not mismatch.error:
        note = f"uses {name_of(symptom)}, which has no values"
    elif mismatch.kind in ERROR_KINDS:
        note = f"fails: {textwrap.shorten(mismatch.error.partition('. ')[0], _LONGEST_ERROR)}"
    else:
        verb = "the program's own check fails" if mismatch.op == CHECK else "fails"
        note = _FAILURES.get(mismatch.kind) or f"{verb}: {contrast(symptom)}"
    inside = f", in {mismatch.library_line}" if mismatch.library_line else ""
    caught = "; a handler catches the error" if mismatch.guard and mismatch.action == "healed" else ""
    return [step(symptom.evidence, frame, note + inside + caught) for frame in mismatch.frames[:1]]


def _note(placement: Placement) -> str:
    device = placement.device
    inside = f", in {placement.library_line}" if placement.library_line else ""
    if placement.op == "to_empty":
        return f"gets memory on {device}, and no values"
    if is_module_move(placement):
        return f"puts the module on {device}"
    return {
        "factory": f"made on {device}" + (", the default" if placement.chosen == "default" else ""),
        "transfer": f"moved to {device}" + (", the current GPU" if placement.chosen == "current" else ""),
        "load": "copies nothing into the meta device" if device == "meta" else f"loaded onto {device}",
        "batch": f"the loader gives it on {device}",
        "discarded": "result unused",
        "attribute": "kept as a plain attribute",
    }.get(placement.kind, f"on {device}") + inside
