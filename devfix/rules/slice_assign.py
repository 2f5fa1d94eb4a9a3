"""A value on one device is assigned into a tensor on another.

With an index tensor or a mask, CUDA raises. A plain slice copies the value across, which is legal. It is a
warning when autograd records that copy, since the step can then fail in backward, with no hint of the line.
"""

import dataclasses
from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.near_use import near_use
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.USE
SAFETY = "safe"
EXAMPLE = """
rows = torch.zeros(4, 2, device="cuda:0")
update = nn.Linear(2, 2).to("cuda:1")(torch.ones(2, 2, device="cuda:1"))
-rows[[0, 2]] = update
+rows[[0, 2]] = update.to(rows.device)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if symptom.mismatch.kind == "slice-copy":
        message = (
            f"{story.contrast(symptom)}; the assignment copies between them and autograd records the copy"
        )
        yield from (dataclasses.replace(each, severity="warning") for each in near_use(symptom, message))
    elif symptom.mismatch.op in ("__setitem__", "index_put", "index_put_"):
        yield from near_use(symptom, f"an indexed assignment needs one device, but {story.contrast(symptom)}")
