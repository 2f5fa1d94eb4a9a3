"""A random number generator is of the wrong device type.

A GPU draws only from a CUDA generator, and the CPU only from a CPU one. The same seed gives other numbers on
each.
"""

from collections.abc import Iterator

from devfix.bundled import codemods
from devfix.diagnosis import naming
from devfix.diagnosis.evidence import Symptom
from devfix.diagnosis.proposal import Proposal, Rank, Rewrite

RANK = Rank.ORIGIN
SAFETY = "safe"
EXAMPLE = """
device = torch.device("cuda:0")
-generator = torch.Generator().manual_seed(0)
+generator = torch.Generator(device=device).manual_seed(0)
torch.randn(3, generator=generator, device=device)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if symptom.mismatch.kind != "generator":
        return
    placement, failing = symptom.placement, symptom.site()
    made = symptom.evidence.site_of(placement)
    message = f"the generator is on {symptom.operand.device} and the numbers are drawn on {symptom.target}"
    given = codemods.syntax.keyword(failing.call, "generator") if failing and failing.call else None
    if (
        symptom.target == "cpu"
        and failing
        and failing.call
        and given
        and codemods.syntax.path_text(given.value)
    ):
        device = f"{failing.source.code(given.value)}.device"
        edits = codemods.transfer.retarget(failing.source, failing.call, device)
        yield Proposal(message, Rewrite(failing, f"Draw on `{device}`", edits))
    if placement and made and made.call and codemods.syntax.callee(made.call) == "Generator":
        for name in naming.at_origin(symptom, placement):
            first = codemods.syntax.positional(made.call)[:1]
            if first:
                edits = codemods.splice.replace(
                    made.source, first[0], made.source.quoted(name.text, made.call)
                )
            else:
                edits = codemods.transfer.retarget(made.source, made.call, name.text)
            yield Proposal(message, Rewrite(made, f"Make the generator on `{name.text}`", edits))
