"""Loops that must not be cut. A long one is left by an exception once it has shown that."""

import contextlib
import os
import subprocess
import time

import torch
from torch import nn

model = nn.Linear(2, 2).cuda()
batch = torch.ones(4, 2).cuda()


class Enough(Exception):
    pass


@contextlib.contextmanager
def uncut(seconds=1.2):
    deadline = time.monotonic() + seconds

    def pause(seconds=0.02):
        time.sleep(seconds)
        if time.monotonic() > deadline:
            raise Enough

    with contextlib.suppress(Enough):
        yield pause
        raise AssertionError("the loop was cut")


def unroll(hidden, pause):
    for _ in range(10**6):
        hidden = model(hidden)
        pause()


class Recurrent(nn.Module):
    def forward(self, hidden, pause):
        return unroll(hidden, pause)


with uncut() as pause:
    for _ in range(10**6):
        nn.Flatten()(torch.ones(1, 2))
        pause()

with uncut() as pause:
    Recurrent()(batch, pause)

layers = [nn.Linear(2, 2).cuda() for _ in range(80)]
with uncut() as pause:
    for index in range(10**6):
        layers[index](batch)
        pause()

step = 0
while True:
    model(batch)
    time.sleep(0.02)
    step += 1
    if step == 50:
        break
assert step == 50

for step in range(10**6):
    model(batch)
    time.sleep(0.02)
    if step >= 50:
        break
assert step == 50

for step in range(1000):
    model(batch)
    time.sleep(0.5 if step in (0, 5) else 0)
assert step == 999

step, converged = 0, False
while not (step > 5 and converged):
    model(batch)
    time.sleep(0.02)
    step += 1
    converged = step == 50
assert step == 50

# Eight seconds of work, on a CPU so busy that it would take fifty.
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    rivals = [subprocess.Popen(["sh", "-c", "while :; do :; done"]) for _ in range(5)]
    try:
        with uncut(2) as pause:
            for _ in range(1000):
                model(batch)
                until = time.thread_time() + 0.008
                while time.thread_time() < until:
                    pass
                pause(0)
    finally:
        for rival in rivals:
            rival.kill()
            rival.wait()
