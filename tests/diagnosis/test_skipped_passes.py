from devfix.analysis.workspace import Workspace
from devfix.diagnosis.symptoms import Evidence
from devfix.source.text import Source
from devfix.trace.records import Mismatch

# It calls no torch function, so the trace does not know of it.
KEEPER = """
import time

class Keeper:
    def __init__(self, first):
        self.snapshot, self.since = first, time.time()

    def offer(self, value):
        if time.time() - self.since < 60:
            return
        self.snapshot = value
"""

PROGRAM = """
import argparse, collections, time, torch
from torch import nn
from keeper import Keeper

args = argparse.Namespace(average=False)
student, teacher, critic = nn.Linear(2, 2).cuda(), nn.Linear(2, 2), nn.Linear(2, 2)
judge, saved = nn.Linear(2, 2), nn.Linear(2, 2).cuda()
follower = nn.Linear(2, 2)
batch, losses = torch.ones(2).cuda(), []
outputs = [torch.zeros(2)] * 2000
totals = torch.zeros(2000)
window = collections.deque([torch.zeros(2)] * 500, maxlen=500)
growing = [torch.zeros(2)]
keeper = Keeper(torch.zeros(2))
reference = torch.zeros(2)
anchor = torch.zeros(2)
average = torch.zeros(2)
on_host = torch.zeros(2)
state = {"best": torch.zeros(2).cuda(), "last": torch.zeros(2).cuda()}

def promote(network):
    if len(losses) > 1500:
        network.cuda()

def newer(old, new):
    return new.clone() if len(losses) > 1500 else old

def never_called():
    global average
    if len(losses) > 1500:
        average = batch.clone()

for step in range(2000):
    outputs[step] = student(batch).detach()
    totals[step] = batch[0]
    window.append(batch)
    growing.append(batch)
    losses.append(time.sleep(0.05))
    keeper.offer(batch)
    promote(judge)
    reference = newer(reference, batch)
    critic(batch)  # real
    if args.average:
        average = batch.clone()
    if len(losses) == 1500:
        teacher.cuda()
        critic.cuda()
        student.cuda()
        saved.cpu()
        saved.cuda()
        anchor = batch * 2
        on_host = student.bias.cpu()
        probe = batch.clone()
        for mine, theirs in zip(follower.parameters(), student.parameters()):
            mine.data = theirs.data.clone()
        state["best"] = batch.cpu()
    if step > 1900:
        anchor + batch  # caused by the cut

teacher(batch)  # caused by the cut
judge(batch)  # caused by the cut
follower(batch)  # caused by the cut
torch.stack(outputs)  # caused by the cut
torch.stack(list(window))  # caused by the cut
keeper.snapshot * 2 + batch  # caused by the cut
reference + batch  # caused by the cut
state["best"].numpy()  # caused by the cut
state["best"] + torch.ones(2)  # caused by the cut
state["last"].numpy()  # real
student(torch.ones(2))  # real
saved(torch.ones(2))  # real
totals * torch.ones(2000).cuda()  # real
torch.stack(growing)  # real
average + batch  # real
on_host + student.bias  # real
probe = torch.ones(2)
probe + batch  # real
"""


def test_a_mismatch_that_a_skipped_pass_would_have_prevented_is_told_from_a_real_one(project):
    project.write("train.py", PROGRAM)
    project.write("keeper.py", KEEPER)
    with project.launcher("train.py") as launcher:
        trace = launcher.run(fast_forward=True)
    text = project.read("train.py")
    excused = Evidence(trace, Workspace({"train.py": Source(text)}, root=project.root)).caused_by_cuts
    verdicts = {
        text.splitlines()[mismatch.frames[0].span.line - 1]: mismatch.id in excused
        for mismatch in trace.all(Mismatch)
    }
    assert verdicts == {line: line.endswith("cut") for line in text.splitlines() if "  # " in line}
