"""`torch.load` puts tensors on a device where they are not needed.

Without `map_location` they return to the device that they were saved from, so every rank of a job loads onto
the first GPU.
"""

from collections.abc import Iterator

from devfix.common.bundled import codemods
from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.ORIGIN
SAFETY = "safe"
EXAMPLE = """
import io

file = io.BytesIO()
torch.save(torch.ones(2, device="cuda:0"), file)
file.seek(0)
device = torch.device("cuda:1")
-mean = torch.load(file)
+mean = torch.load(file, map_location=device)
torch.zeros(2, device=device) - mean
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    placement = symptom.placement
    site = symptom.evidence.site_of(placement)
    if (
        placement is None
        or placement.op != "load"
        or symptom.mismatch.kind != "operands"
        or symptom.operand.optimizer
    ):
        return
    if (
        site is None
        or site.call is None
        or codemods.syntax.callee(site.call) != "load"
        or placement.library_line
    ):
        return
    given = codemods.devices.map_location_of(site.call)
    # A checkpoint that is sent to the CPU on purpose may be too large for the GPU.
    if given is not None and placement.device == "cpu":
        return
    # What was saved from several GPUs is a split model, and one location would undo the split.
    loaded = symptom.evidence.trace.placements.values()
    if len({each.device for each in loaded if each.frames == placement.frames} - {"cpu"}) > 1:
        return
    for device in naming.at_origin(symptom, placement):
        named = codemods.devices.from_index(device.text) if device.index == device.text else device.text
        text = site.source.quoted(named, site.call)
        edits = codemods.devices.load_onto(site.source, site.call, named)
        yield Proposal(
            f"{story.name_of(symptom)} is loaded onto {placement.device} and needed on {symptom.target}",
            Rewrite(site, f"Load onto `{text}`", edits, [Effect("loaded", site, site.call, device.text)]),
        )
