"""A data set or a collate function uses the GPU in a `DataLoader`'s worker.

A forked process cannot use CUDA once its parent has. The fix keeps the batch on the CPU, and moves it in the
loop that takes it.
"""

from collections.abc import Iterator

from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.host_batches import kept_on_host
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.INTENT
SAFETY = "safe"
ERRORS = ("fork", "inherited")
EXAMPLE = """
device = torch.device("cuda:0")

def collate(rows):
-    return torch.stack(rows).to(device)
+    return torch.stack(rows)

model = nn.Linear(4, 2).to(device)
loader = torch.utils.data.DataLoader(list(torch.ones(4, 4)), 2, num_workers=1, collate_fn=collate)
for batch in loader:
+    batch = batch.to(device)
    model(batch)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if "loader" in symptom.error.facts:
        message = "this puts data on the GPU for a DataLoader's worker, which is forked and cannot use CUDA"
        yield from (Proposal(message, each) for each in kept_on_host(symptom))
