"""A `DataParallel` module is not on the first of its devices.

It must live on `device_ids[0]`, which is also where its output arrives.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.existing_moves import retargeted
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
EXAMPLE = """
net = nn.DataParallel(nn.Linear(4, 2), device_ids=[1, 0])
-net = net.cuda()
+net = net.cuda(net.device_ids[0])
net(torch.randn(6, 4))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    placement = symptom.placement
    if symptom.mismatch.kind != "primary" or placement is None or placement.kind != "transfer":
        return
    message = f"the module is on {placement.device} and its first device is {symptom.target}"
    yield from (Proposal(message, rewrite) for rewrite in retargeted(symptom, placement))
    site = symptom.evidence.site_of(placement)
    if site and site.call and (first := _first_id(site)):
        edits = codemods.transfer.retarget(site.source, site.call, first, index=first)
        yield Proposal(message, Rewrite(site, f"Move it to `{first}`", edits))


def _first_id(site: Site) -> str:
    """From the `device_ids=` of a wrapper that is made in the same statement."""
    for call in site.source.walk(site.source.statement(site.node), cst.Call):
        ids = codemods.syntax.keyword(call, "device_ids")
        if ids and (first := codemods.devices.first_of(site.source, ids.value)):
            return first
    return ""
