"""A script calls a package of the project. Which of the two is mended, and how much of it."""

import devfix
from devfix.source.patching import splice

FILTERS = """
import torch
from torch import Tensor

def rates(values, device="cpu"):
    values = values.flatten()
    return torch.ones(2, device=device) * values

def scaled(x, scale, device):
    x = x.to(device)
    return x * scale

def masked(x, mask, device):
    return x * mask + torch.zeros(2, device=device)

class Gains(torch.nn.Module):
    def __init__(self, gains: list[float]):
        super().__init__()
        assert max(gains) <= 1
        self.register_buffer("gains", torch.tensor(gains))
    def forward(self, x):
        return x[..., None] * self.gains

def with_gains(x: Tensor, gains: list[float]):
    return Gains(gains)(x)

def padding_mask(lengths: Tensor):
    '''For lengths on the CPU.'''
    return torch.arange(8) < lengths[..., None]

class Offloaded(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.table, self.gain = torch.ones(8, 2), torch.nn.Parameter(torch.ones(2))
    def forward(self, ids):
        return torch.nn.functional.embedding(ids, self.table).to(self.gain.device) * self.gain

def right(x: Tensor):
    return x + torch.ones(1, device=x.device)
"""
MAIN = """
import torch
from filters.core import masked, rates, scaled

device = torch.device("cuda")
rates(torch.ones(2), device=device)
scaled(torch.ones(2), torch.ones(2), device)
masked(torch.ones(2, device=device), torch.ones(2), device)
"""


def test_the_side_that_chose_the_device_is_mended_and_so_are_its_neighbours(project):
    project.write("filters/__init__.py", "")
    project.write("filters/core.py", FILTERS)
    project.write("main.py", MAIN)
    result = devfix.fix(["main.py"], cwd=project.root, gpus=1, unsafe=True)
    edits = [edit for each in result.findings if each.fix.verified for edit in each.fix.edits]

    def patched(path):
        return splice(project.read(path), [each for each in edits if each.path == path])

    assert patched("main.py") == project.read("main.py").replace(
        "device), torch.ones(2), device)", "device), torch.ones(2, device=device), device)"
    )
    assert patched("filters/core.py") == (
        project.read("filters/core.py")
        .replace("flatten()", "flatten().to(device)")
        .replace("    return x * scale", "    scale = scale.to(device)\n    return x * scale")
        .replace("Gains(gains)(x)", "Gains(gains).to(x.device)(x)")
    )
    assert {each.command for each in result.findings} == {"", "devfix check filters/core.py"}


def test_a_function_that_refuses_a_misplaced_tensor_goes_on_refusing(project):
    project.write(
        "posterior.py",
        """
        import torch

        class Posterior:
            def __init__(self, device):
                self.device = device
            def _check(self, x):
                if x.device != self.device:
                    raise ValueError("x must be on the same device")
            def variance(self, x):
                self._check(x)
                return x + torch.zeros(2, device=self.device)
        """,
    )
    project.write(
        "main.py",
        """
        import torch
        from posterior import Posterior
        device = torch.device("cuda:0")
        Posterior(device).variance(torch.ones(2))
        """,
    )
    [finding] = devfix.fix(["main.py"], cwd=project.root, gpus=1, unsafe=True).findings
    assert finding.fix.verified and {each.path for each in finding.fix.edits} == {"main.py"}
