"""Under `DataParallel`, `forward` uses a stored or hard-coded device.

Every replica runs the same code on its own GPU, so the device has to come from the input.
"""

from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.existing_moves import retargeted
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.OWNER
SAFETY = "safe"
EXAMPLE = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.device = torch.device("cuda:0")
        self.fc = nn.Linear(4, 2)

    def forward(self, x):
-        return self.fc(x + torch.ones(4, device=self.device))
+        return self.fc(x + torch.ones(4, device=x.device))

nn.DataParallel(Net().cuda())(torch.randn(6, 4))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    placement, mismatch = symptom.placement, symptom.mismatch
    if not mismatch.in_replica or placement is None or placement.chosen == "default":
        return
    if mismatch.frames and mismatch.frames[-1].function in {frame.function for frame in placement.frames}:
        message = (
            f"every replica puts {story.name_of(symptom)} on "
            f"{placement.device}, also the one on {symptom.target}"
        )
        yield from (Proposal(message, rewrite) for rewrite in retargeted(symptom, placement))
