"""A function chooses the device itself, and leaves a tensor that it is given where it was.

It was told the device, or it loads saved state into an object that has one. Its caller did nothing wrong, so
the fix moves the tensor as it comes in, which serves every caller.
"""

import re
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.diagnosis.uses import uses
from devfix.fixes.loaded_state import where_loaded
from devfix.fixes.near_use import at_variable
from devfix.fixes.proposal import Proposal, Rank
from devfix.trace.records import CHECK, Binding

RANK = Rank.INTENT
SAFETY = "safe"
EXAMPLE = """
class Average:
    def __init__(self, weight):
        self.mean = weight.detach().clone()

    def load_state_dict(self, state):
-        self.mean = state["mean"]
+        self.mean = state["mean"].to(self.mean.device)

    def update(self, weight):
        self.mean = 0.9 * self.mean + 0.1 * weight

weight = torch.ones(4, device="cuda:0")
average = Average(weight)
average.load_state_dict({"mean": torch.zeros(4)})
average.update(weight)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if symptom.mismatch.kind != "operands" or symptom.operand.optimizer or symptom.target == "cpu":
        return
    yield from where_loaded(symptom)
    if symptom.operand.holders or not (symptom.placement and symptom.placement.frames):
        return
    if symptom.mismatch.op == CHECK:
        return  # Its author asks the caller to place it.
    # Within one file, the line that made the tensor is as easy to mend.
    made_in = symptom.placement.frames[0].span.path
    for use in uses(symptom):
        if use.site.path != made_in and (device := _chosen_device(symptom, use.site, use.variable)):
            message = (
                f"`{use.site.function}` works on `{device}`, which is {symptom.target}, "
                f"and leaves `{use.variable}` on {symptom.operand.device}"
            )
            yield from (Proposal(message, each) for each in at_variable(use, (device,)))


def _chosen_device(symptom: Symptom, site: Site, argument: str) -> str:
    """A setting of the function's own, where no tensor or module that it is given is on that device."""
    function = site.source.enclosing(site.node, cst.FunctionDef)
    names = [each.name.value for each in codemods.syntax.parameters(function)] if function else []
    if argument not in names or site.function == "forward":
        return ""
    there = [each for each in site.bindings.values() if each.device == symptom.target]
    given = (each for each in there if each.kind in ("tensor", "module") and each.expression in names)
    if any(each.expression != "self" and not _was_placed_in(symptom, each, site) for each in given):
        return ""
    settings = (each.expression for each in there if each.kind == "device")
    own = (each for each in settings if re.fullmatch(r"(self\._?)?device", each))
    return next((each for each in own if each.partition(".")[0] in names), "")


def _was_placed_in(symptom: Symptom, variable: Binding, site: Site) -> bool:
    placement = symptom.evidence.placement(variable.origin)
    return placement is not None and site.frame.place in (each.place for each in placement.frames)
