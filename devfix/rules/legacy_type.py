"""A legacy tensor type decides the device as well as the dtype.

`torch.Tensor(...)` and `torch.FloatTensor(...)` always make a CPU tensor, `torch.cuda.FloatTensor(...)` makes
one on the current GPU, and `.type(torch.LongTensor)` takes a GPU tensor to the CPU. The fix keeps the dtype.
An argument that could be either data or a size keeps the legacy call, with a transfer after it.
"""

from collections.abc import Iterator

from devfix.common.bundled import codemods
from devfix.diagnosis import story
from devfix.diagnosis.batches import is_host_data
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.ORIGIN
SAFETY = "safe"
EXAMPLE = """
scores = torch.randn(2, device="cuda:0")
-scores * torch.FloatTensor([1, 2])
+scores * torch.tensor([1, 2], dtype=torch.float32, device=scores.device)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    placement, site = symptom.placement, symptom.origin_site
    if placement is None or site is None or site.call is None or symptom.target == "cpu":
        return
    is_constructor = codemods.modern_types.is_legacy(placement.op)
    before = symptom.evidence.placement(placement.parent)
    leaves_gpu = not is_constructor and before is not None and before.device == symptom.target
    if not (is_constructor or placement.op == "type") or symptom.mismatch.kind == "slice-copy":
        return
    if is_host_data(symptom) and not leaves_gpu:
        return
    source, call = site.source, site.call
    message = (
        f"a legacy tensor type puts {story.name_of(symptom)} on "
        f"{placement.device}, and it is needed on {symptom.target}"
    )
    if leaves_gpu:
        yield Proposal(
            message,
            Rewrite(
                site,
                "Change only the dtype",
                codemods.modern_types.modern_cast(source, call, None),
                [Effect("created-there", site, call)],
            ),
        )
    for device in naming.at_origin(symptom, placement):
        if is_constructor:
            edits = codemods.modern_types.modern_constructor(source, call, placement.op, device.text)
        else:
            edits = codemods.modern_types.modern_cast(source, call, device.text)
        edits = edits or codemods.transfer.send(source, call, device.text)
        yield Proposal(
            message,
            Rewrite(
                site, f"Put it on `{device.text}`", edits, [Effect("created-there", site, call, device.text)]
            ),
        )
