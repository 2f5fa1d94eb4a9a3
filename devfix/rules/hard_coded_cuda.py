"""A file uses CUDA whether or not there is a GPU.

Reported only with `--portable`, once for each file, whether or not the code ran. The fix names a variable
that is always that GPU, a nearby tensor's device, or else one new `device`, and does the same as before on a
machine with a GPU.
"""

from collections.abc import Iterator

from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank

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
    """This rule starts from the source: see `devfix.fixes.portable`."""
    yield from ()
