"""A later move undoes a placement.

A blanket `.to()` gathers a split model on one GPU, `device.type` drops a GPU's index, or a `.cpu()` is never
reversed. The fix removes the move, moves a copy or restores the placement. It is unsafe because it changes
where the model runs.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis import story
from devfix.diagnosis.spelling import written
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Proposal, Rank, Rewrite
from devfix.trace.records import Placement

RANK = Rank.STRUCTURE
SAFETY = "unsafe"
EXAMPLE = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.front, self.back = nn.Linear(4, 4).to("cuda:0"), nn.Linear(4, 2).to("cuda:1")

    def forward(self, x):
        return self.back(self.front(x).to("cuda:1"))

-net = Net().to("cuda:0")
+net = Net()
net(torch.randn(3, 4, device="cuda:0"))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    evidence = symptom.evidence
    if symptom.mismatch.kind == "other-gpu":
        yield from _dropped_index(symptom)
        return
    for operand in symptom.mismatch.operands:
        for holder in operand.holders:
            move = evidence.placement(holder.moves[-1]) if holder.moves else None
            site = evidence.site_of(move)
            if move is None or site is None or site.call is None or move.device != operand.device:
                continue
            others = {each.device for each in symptom.mismatch.operands} - {move.device}
            if len([device for device in move.before if device != "cpu"]) > 1 and others <= set(move.before):
                yield Proposal(
                    f"this gathers on {move.device} a model that was split over {' and '.join(move.before)}",
                    Rewrite(site, "Remove the move", codemods.transfer.remove(site.source, site.call)),
                    steps=(story.step(evidence, site.frame, f"moves every stage to {move.device}"),),
                )
            elif move.device == "cpu" and move.before == (symptom.target,):
                yield from _never_reversed(symptom, move, site, site.call)


def _never_reversed(symptom: Symptom, move: Placement, site: Site, call: cst.Call) -> Iterator[Proposal]:
    message = f"this takes the module itself to the CPU, and it is needed on {symptom.target} again"
    line, moved = codemods.splice.own_line(site.source, call), codemods.syntax.receiver(call)
    is_temporary = not isinstance(site.source.parent(call), cst.Expr | cst.Assign)
    if line and moved and is_temporary and (name := codemods.syntax.path_text(moved)):
        for device in naming.names(
            symptom.evidence, site, line, [naming.Demand(move.frames[0], symptom.target)], symptom
        )[:1]:
            back = codemods.transfer.suffix_to(device.text)
            edits = codemods.statements.move_module_after(site.source, line, name, back)
            yield Proposal(
                message,
                Rewrite(
                    site,
                    f"Move it back to `{device.text}`",
                    edits,
                    [Effect("created-there", site, moved, device.text)],
                ),
            )
    else:
        yield from _inputs_follow(symptom, site)
    if moved and is_temporary:
        yield Proposal(message, Rewrite(site, "Move a copy", codemods.transfer.move_copy(site.source, moved)))
    yield Proposal(message, Rewrite(site, "Remove the move", codemods.transfer.remove(site.source, call)))


def _inputs_follow(symptom: Symptom, move: Site) -> Iterator[Proposal]:
    """A function that sends a module to the CPU and then calls it means it to run there."""
    for depth, site in symptom.sites():
        if (
            site.shares_scope(move)
            and site.location.line > move.location.line
            and site.function != "<module>"
        ):
            inputs = [
                each for staying in symptom.staying_operands if (each := written(symptom, staying, depth))
            ]
            to_host = codemods.transfer.suffix_to_host()
            edits = [
                edit for each in inputs for edit in codemods.transfer.append(site.source, each.node, to_host)
            ]
            message = f"the module was sent to the CPU, and its input is still on {symptom.target}"
            yield Proposal(message, Rewrite(site, "Copy the input to the CPU", edits))


def _dropped_index(symptom: Symptom) -> Iterator[Proposal]:
    site = symptom.site()
    named = site.device_expression if site else None
    if site and isinstance(named, cst.Attribute) and named.attr.value == "type":
        edits = codemods.devices.keep_index(site.source, named)
        yield Proposal(
            f"`.type` drops the GPU's index, so a module from {symptom.target} "
            f"comes back to {symptom.operand.device}",
            Rewrite(site, "Keep the whole device", edits),
            severity="warning",
        )
