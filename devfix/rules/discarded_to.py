"""The result of a transfer is thrown away.

On a tensor, `.to()`, `.cuda()` and `.cpu()` return a copy and leave the tensor where it was. Only modules
move in place. This is reported when the unmoved tensor goes on to cause a mismatch.
"""

from collections.abc import Iterator

from devfix.common.bundled import codemods
from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom, is_direct
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
EXAMPLE = """
model = nn.Linear(4, 2).to("cuda:0")
x = torch.randn(3, 4)
-x.to("cuda:0")
+x = x.to("cuda:0")
model(x)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    # Rebinding a leaf would leave its optimizer updating a tensor that nothing uses.
    if symptom.operand.requires_grad and symptom.placement and symptom.placement.kind == "factory":
        return
    yield from _in_loop_or_tuple(symptom)
    held_by = {name for names in symptom.operand.names for name in names[:1]}
    found = []
    for step in symptom.chain:
        if step.kind not in ("discarded", "attribute"):
            break
        site = symptom.evidence.site_of(step)
        if (
            step.before == (symptom.target,)
            and site
            and site.call
            and (moved := codemods.syntax.receiver(site.call))
        ):
            found.append((site.source.code(moved), step.op, site, site.call))
    # Views of one tensor share a chain, so the one with the operand's own name comes first.
    for name, op, site, call in sorted(found, key=lambda row: row[0] not in held_by):
        yield Proposal(
            f"`{name}` is still on {symptom.operand.device}; .{op}() returns a "
            "new tensor and this one is thrown away",
            Rewrite(
                site,
                f"Assign the result to `{name}`",
                codemods.assign_result(site.source, call),
                [Effect("result-assigned", site, site.source.statement(call), name=name)]
                if codemods.syntax.path_text(codemods.syntax.receiver(call) or call)
                else [],
            ),
        )


def _in_loop_or_tuple(symptom: Symptom) -> Iterator[Proposal]:
    """Only the source shows these: a loop that moves its own variable, and a tuple of transfers."""
    evidence, origins = symptom.evidence, {step.id for step in symptom.chain}
    for move in evidence.trace.placements.values():
        is_attempt = move.kind == "transfer" and move.parent in origins and move.device == symptom.target
        site = evidence.site_of(move) if is_attempt and is_direct(move) else None
        if site and site.call:
            message = (
                f"{story.name_of(symptom)} is still on {symptom.operand.device}; its moved copy is not kept"
            )
            edits = codemods.store_in_collection(site.source, site.call)
            yield Proposal(message, Rewrite(site, "Store the result in the collection", edits))
            yield Proposal(
                message, Rewrite(site, "Assign the results", codemods.assign_results(site.source, site.call))
            )
