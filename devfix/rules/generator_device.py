"""A random number generator is of the wrong device type.

A GPU draws only from a CUDA generator, and the CPU only from a CPU one. The same seed gives other numbers on
each.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.ORIGIN
SAFETY = "safe"
CHANGES = "generator"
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
    if failing and failing.call:
        yield from (Proposal(message, each) for each in _at_draw(symptom, failing, failing.call))
    if placement and made and made.call and codemods.syntax.callee(made.call) == "Generator":
        for name in naming.at_origin(symptom, placement):
            edits = codemods.generators.make_on(made.source, made.call, name.text)
            yield Proposal(
                message,
                Rewrite(
                    made,
                    f"Make the generator on `{name.text}`",
                    edits,
                    [Effect("created-there", made, made.call, name.text)],
                ),
            )
    if failing and "dataloader" in symptom.mismatch.via.lower():
        yield from (Proposal(message, rewrite) for rewrite in _for_loader(failing))


def _at_draw(symptom: Symptom, site: Site, draw: cst.Call) -> Iterator[Rewrite]:
    given, named = (codemods.syntax.keyword(draw, each) for each in ("generator", "device"))
    if symptom.target == "cpu" and given and codemods.syntax.path_text(given.value):
        device = codemods.devices.of_tensor(site.source.code(given.value))
        yield Rewrite(site, f"Draw on `{device}`", codemods.transfer.retarget(site.source, draw, device))
    if named and (made := symptom.placement) and (made.chosen, made.device) == ("explicit", "cpu"):
        edits = codemods.generators.draw_on_host(site.source, draw, named.value)
        yield Rewrite(site, "Draw on the CPU, as the generator asks, and then move", edits)


def _for_loader(site: Site) -> Iterator[Rewrite]:
    """Under a default device, a loader that shuffles draws on the GPU from a CPU generator of its own."""
    source = site.source
    loaders = [
        call
        for call in source.search(source.module, cst.Call, mentioning="DataLoader")
        if codemods.syntax.callee(call) == "DataLoader"
        and (shuffle := codemods.syntax.keyword(call, "shuffle"))
        and source.code(shuffle.value) != "False"
        and not codemods.syntax.keyword(call, "generator")
    ]
    for call in loaders:
        yield Rewrite(site, "Give the loader a generator", codemods.generators.give_to_loader(source, call))
