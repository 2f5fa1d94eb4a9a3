"""What the recorder sees through torch's private attributes, and that looking disturbs nothing."""

import pytest

from devfix.trace.records import Mismatch

PROGRAM = """
import weakref
import torch
from torch import nn

class Touchy:
    def __getattr__(self, name):
        raise SystemExit(f"{name} was read")

    @property
    def device(self):
        raise SystemExit("a property was called")

def keeps_nothing_alive():
    touchy, big = Touchy(), torch.ones(9)
    alive = weakref.ref(big)
    torch.zeros(1)
    del big
    assert alive() is None

def leaves_locals_alone(rate=2):
    settings = locals()
    torch.zeros(1)
    assert settings["rate"] == 2

keeps_nothing_alive()
leaves_locals_alone()
model = nn.Sequential(nn.BatchNorm1d(2)).cuda()
for batch in torch.utils.data.DataLoader(torch.ones(4, 2), batch_size=2):
    fresh, edited = batch.cuda(), batch.cuda()
    edited.add_(1)
    model(batch)
"""


@pytest.fixture(scope="module")
def trace(new_project):
    project = new_project()
    project.write("main.py", PROGRAM)
    return project.trace("main.py", gpus=1)


def test_the_program_notices_nothing(trace):
    assert trace.succeeded


def test_a_batch_is_known_with_its_names_and_its_unchanged_copy(trace):
    [batch] = [each for each in trace.all(Mismatch)[0].operands if each.device == "cpu"]
    assert trace.placements[batch.origin].kind == "batch"
    assert (batch.names, batch.twins) == ((("batch",),), (("fresh",),))


def test_parameters_and_buffers_are_known_with_their_modules(trace):
    operands = trace.all(Mismatch)[0].operands
    holders = {
        tuple((each.class_name, each.link, each.name) for each in operand.holders) for operand in operands
    }
    assert (("BatchNorm1d", "parameter", "weight"), ("Sequential", "child", "0")) in holders
    assert (("BatchNorm1d", "buffer", "running_mean"), ("Sequential", "child", "0")) in holders
