"""Layers or parameters are kept in a plain list or dict, so the module does not know of them.

They are not moved, replicated, saved or given to the optimizer. The fix is unsafe because they then start to
train, and checkpoints gain their keys.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.STRUCTURE
SAFETY = "unsafe"
CHANGES = "training"
EXAMPLE = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
-        self.layers = [nn.Linear(4, 4) for _ in range(2)]
+        self.layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(2)])

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x

Net().to("cuda:0")(torch.randn(3, 4, device="cuda:0"))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    operand = symptom.operand
    for index, holder in enumerate(operand.holders):
        if holder.link not in ("list", "dict") or (index == 0 and not operand.requires_grad):
            continue
        site = symptom.evidence.site_of(symptom.evidence.placement(holder.assigned))
        assignment = site.source.enclosing(site.node, cst.BaseSmallStatement) if site else None
        if (
            site
            and isinstance(assignment, cst.Assign | cst.AnnAssign)
            and assignment.value
            and _should_follow(symptom, index)
        ):
            # The trace tells only the kind of the innermost container.
            kind = codemods.container_kind(site.source, assignment.value) or holder.link.title()
            container = ("Module" if index else "Parameter") + kind
            message = (
                f"`{holder.class_name}.{holder.name}` is a plain {kind.lower()}, so what it holds stays on "
                f"{operand.device} and is neither trained nor saved"
            )
            edits = codemods.wrap_in_container(site.source, assignment.value, container)
            edits += codemods.wrap_inner_containers(site.source, assignment.value) if index else []
            yield Proposal(message, Rewrite(site, f"Make it an `nn.{container}`", edits))
            # Only moving the layers would end the crash and leave them untrained.
            if any(each.requires_grad and each.holders for each in symptom.mismatch.operands):
                choice = f"Use `nn.{container}` at every level, with no plain functions and only string keys."
                yield Proposal(message, choices=(choice,), cause=site.frame)


def _should_follow(symptom: Symptom, index: int) -> bool:
    """Stages that were placed one by one are where the user wants them."""
    was_moved = any(holder.moves for holder in symptom.operand.holders[:index])
    return symptom.mismatch.kind == "operands" and (symptom.mismatch.in_replica or not was_moved)
