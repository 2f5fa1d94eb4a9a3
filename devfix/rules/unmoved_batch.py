"""A batch, or one field of it, is never moved.

The fix moves it once, where its siblings are moved and in the same way. The data set stays on the CPU.
"""

from collections.abc import Iterator

from devfix.diagnosis import story
from devfix.diagnosis.batches import comes_from_loop, is_host_data, sibling_moves
from devfix.diagnosis.symptoms import Symptom
from devfix.diagnosis.uses import uses
from devfix.fixes.batch_moves import beside, imitation, whole_batch
from devfix.fixes.move_blocks import tensor_into_block
from devfix.fixes.move_helpers import through_helper
from devfix.fixes.near_use import at_variable
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.BATCH
SAFETY = "safe"
EXAMPLE = """
device = torch.device("cuda:0")
model = nn.Linear(4, 3).to(device)
data = torch.utils.data.TensorDataset(torch.randn(8, 4), torch.randint(3, (8,)))
for batch in torch.utils.data.DataLoader(data, batch_size=4):
    x = batch[0].to(device, non_blocking=True)
-    labels = batch[1]
+    labels = batch[1].to(device, non_blocking=True)
    F.cross_entropy(model(x), labels)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    operand = symptom.operand
    if (
        operand.device != "cpu"
        or operand.holders
        or operand.is_written
        or symptom.mismatch.kind != "operands"
    ):
        return
    name = next((f"`{use.variable}`" for use in uses(symptom) if use.variable), story.name_of(symptom))
    message = f"{name} is part of a batch that is needed on {symptom.target}, and is never moved"
    yield from (Proposal(message, rewrite) for rewrite in _rewrites(symptom))


def _rewrites(symptom: Symptom) -> Iterator[Rewrite]:
    if is_host_data(symptom):
        yield from tensor_into_block(symptom)
    siblings = sibling_moves(symptom)
    for sibling in siblings:
        yield from beside(symptom, sibling)
    if not is_host_data(symptom):
        return
    yield from through_helper(symptom)
    yield from whole_batch(symptom, siblings)
    for use in uses(symptom):
        near = [each for each in siblings if each.shares_scope(use.site)]
        near.sort(key=lambda each: abs(each.location.line - use.site.location.line))
        device, suffix = imitation(near[0]) if near else ("", "")
        if use.variable and (near or comes_from_loop(use)):
            yield from at_variable(use, (device,) if device else (), suffix)
