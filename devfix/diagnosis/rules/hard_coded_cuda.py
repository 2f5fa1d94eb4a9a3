"""A bare `.cuda()` or a legacy CUDA type worked here, and will not on another GPU or with none.

Reported only with `--portable`. The fix names a nearby tensor's device, the file's own device variable, or
else one new `device`. It is verified on the traced devices and again with no GPU.
"""

from collections.abc import Iterator

from devfix.diagnosis.evidence.symptoms import Symptom
from devfix.diagnosis.fixes.proposal import Proposal, Rank

RANK = Rank.LAST_RESORT
SAFETY = "safe"
EXAMPLE = """
+device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
+
-model = nn.Linear(4, 2).cuda()
-model(torch.randn(3, 4).cuda())
+model = nn.Linear(4, 2).to(device)
+model(torch.randn(3, 4).to(device))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    """This rule starts from placements that worked: see `devfix.diagnosis.portable`."""
    yield from ()
