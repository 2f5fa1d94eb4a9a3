from devfix.diagnosis.evidence.cut_loops import caused_by_cuts
from devfix.findings.model import Source
from devfix.trace.records import Mismatch

PROGRAM = """
import time, torch
from torch import nn

student, teacher, critic = nn.Linear(2, 2).cuda(), nn.Linear(2, 2), nn.Linear(2, 2)
batch, losses = torch.ones(2).cuda(), []
outputs = [torch.zeros(2)] * 2000
totals = torch.zeros(2000)
for step in range(2000):
    outputs[step] = student(batch).detach()
    totals[step] = 1
    losses.append(time.sleep(0.05))
    critic(batch)  # real
    if len(losses) == 1999:
        teacher.cuda()
        critic.cuda()
        student.cuda()

teacher(batch)  # caused by the cut
torch.stack(outputs)  # caused by the cut
student(torch.ones(2))  # real
totals * torch.ones(2000).cuda()  # real
"""


def test_a_mismatch_that_a_skipped_pass_would_have_prevented_is_told_from_a_real_one(project):
    project.write("train.py", PROGRAM)
    with project.launcher("train.py") as launcher:
        trace = launcher.run(fast_forward=True)
    text = project.read("train.py")
    excused = caused_by_cuts(trace, {"train.py": Source(text)})
    verdicts = {
        text.splitlines()[mismatch.frames[0].span.line - 1]: mismatch.id in excused
        for mismatch in trace.all(Mismatch)
    }
    assert verdicts == {line: line.endswith("cut") for line in text.splitlines() if "  # " in line}
