"""A function takes a device, and its caller leaves it out, so the default puts a tensor on the CPU.

The fix passes the device at that call. The function and its other callers stay as they are.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.common.bundled import codemods
from devfix.diagnosis.batches import is_host_data
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.ORIGIN
SAFETY = "safe"
EXAMPLE = """
def causal_mask(size, device="cpu"):
    return torch.ones(size, size, device=device).tril()

def attend(scores):
-    return scores * causal_mask(len(scores))
+    return scores * causal_mask(len(scores), device=scores.device)

attend(torch.randn(4, 4, device="cuda:0"))
"""

syntax = codemods.syntax


def propose(symptom: Symptom) -> Iterator[Proposal]:
    placement, inner = symptom.placement, symptom.origin_site
    if placement is None or inner is None or placement.device != "cpu" or symptom.mismatch.kind != "operands":
        return
    name, given = "device", inner.device_argument
    for depth in range(1, len(placement.frames)):
        caller = symptom.evidence.site_of(placement, depth)
        if caller is None or caller.call is None or is_host_data(symptom):
            return
        function = inner.source.enclosing(inner.node, cst.FunctionDef)
        if function and isinstance(given, cst.Name) and _takes_keyword(function, given.value):
            name, given = given.value, syntax.argument_for(caller.call, function, given.value)
        elif given is None and inner.call and codemods.syntax.forwards_keywords(inner.source, inner.call):
            given = named.value if (named := syntax.keyword(caller.call, name)) else None
        else:
            return
        if given is None:
            message = f"`{inner.function}` gets no `{name}`, so it uses the CPU; {symptom.target} is needed"
            for device in naming.at_origin(symptom, placement, depth):
                edits = codemods.devices.pass_as(caller.source, caller.call, name, device.text)
                yield Proposal(
                    message,
                    Rewrite(
                        caller,
                        f"Pass `{name}={device.text}`",
                        edits,
                        [Effect("created-there", caller, caller.call, device.text)],
                    ),
                )
        inner = caller


def _takes_keyword(function: cst.FunctionDef, name: str) -> bool:
    return any(each.name.value == name for each in (*function.params.params, *function.params.kwonly_params))
