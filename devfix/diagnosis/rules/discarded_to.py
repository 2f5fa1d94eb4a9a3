"""The result of a transfer is thrown away.

On a tensor, `.to()`, `.cuda()` and `.cpu()` return a copy and leave the tensor where it was. Only modules
move in place. This is reported when the unmoved tensor goes on to cause a mismatch.
"""

from collections.abc import Iterator

from devfix.bundled import codemods
from devfix.diagnosis.evidence import Symptom
from devfix.diagnosis.proposal import Proposal, Rank, Rewrite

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
            Rewrite(site, f"Assign the result to `{name}`", codemods.assign_result(site.source, call)),
        )
