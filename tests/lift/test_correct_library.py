"""A correct library, whose tests do all that tests do. Lifted, each passes and none is a finding."""

import json

import pytest

LIBRARY = """
import os
import numpy as np
import torch
from torch import nn
from torch.nn.utils.rnn import pack_padded_sequence
from torch.utils.data import Dataset

GRID = torch.ones(3)
DEVICE = os.environ.get("LIBRARY_DEVICE", "cpu")

class Scale(nn.Module):
    def __init__(self, mask=None):
        super().__init__()
        self.weight = nn.Parameter(torch.full((3,), 2.0))
        self.register_buffer("mask", torch.ones(3) * (1 if mask is None else mask))

    def forward(self, x):
        return x * self.weight * self.mask

    def plot(self):
        return self.weight.detach().cpu().numpy()

class Packer(nn.Module):
    def forward(self, x, lengths):
        return pack_padded_sequence(x, lengths).data

class Shifted(Dataset):
    def __init__(self, rows):
        self.rows = rows + torch.ones(3)

    def __len__(self):
        return len(self.rows)

    def __getitem__(self, index):
        return self.rows[index] + torch.zeros(3)

class Sampler:
    def __init__(self, device="cpu"):
        self.device = device

    def around(self, x):
        return x + torch.ones(3, device=self.device)

class Told(nn.Module):
    def __init__(self, device="cpu"):
        super().__init__()
        self.device = device
        self.scale = Scale().to(device)

    def forward(self, x):
        return self.scale(x + torch.ones(3, device=self.device))

class Configured(Told):
    def __init__(self, config=None, **options):
        super().__init__(config["device"] if config else DEVICE)

class Flagged(Told):
    def __init__(self, use_cuda=False):
        super().__init__("cuda" if use_cuda else "cpu")

class Offloading(Scale):
    def __init__(self):
        super().__init__()
        self.store = "cpu"

    def forward(self, x):
        return super().forward(x.to(self.store).to(x.device)).to(self.store)

class Movable:
    def __init__(self):
        self.offset = torch.ones(3)

    def to(self, device):
        self.offset = self.offset.to(device)
        return self

    def __call__(self, x):
        return x + self.offset

def where(x):
    return str(x.device)

def build():
    return nn.Sequential(Scale(), nn.Linear(3, 1))

def ramp(size):
    return torch.arange(float(size))

def add(x, y):
    return x + y

def apply(function, x):
    return function(x)

def parallel_error(model, x):
    return nn.DataParallel(model)(x) - x

def noisy(x, generator=None):
    return x + torch.randn(x.shape, generator=generator, device=x.device)

def median(x):
    return float(np.median(x.cpu().numpy()))

def flipped(image):
    return image.numpy()[::-1].copy()

def on_host(x):
    return x.cpu() * 2

def order(x):
    return torch.arange(len(x)), torch.tensor(0.0)
"""

SUITE = """
from __future__ import annotations

import copy, dataclasses, io
import numpy as np
import pytest, torch
from torch import nn
from torch.utils.data import DataLoader
import library
from helpers.test_utils import ones

GPU = "cuda:1"

@pytest.fixture
def model():
    return library.Scale()

@pytest.mark.parametrize("make", [
    lambda: torch.ones(3),
    lambda: torch.Tensor([1, 1, 1]),
    lambda: torch.FloatTensor(torch.ones(3)),
    lambda: torch.from_numpy(np.ones(3, "float32")),
    lambda: torch.ones(3).type(torch.FloatTensor),
    lambda: torch.rand(3, generator=torch.Generator().manual_seed(0)),
    lambda: torch.zeros(3, device=torch.ones(1).device),
    lambda: torch.FloatTensor([1, 1, 1], device=torch.ones(1).device),
    lambda: library.ramp(3),
    lambda: library.Shifted(torch.zeros(2, 3))[0],
    lambda: next(iter(DataLoader(library.Shifted(torch.zeros(2, 3))))),
    ones,
])
def test_what_is_made_is_lifted(make, model):
    assert library.where(make()) == library.where(model(make())) == GPU

@pytest.mark.parametrize("x", [torch.ones(3)])
def test_parameter_is_lifted(x):
    assert library.where(x) == GPU

def test_modules_are_lifted(model):
    file = io.BytesIO()
    torch.save(nn.Linear(3, 1).cpu(), file)
    file.seek(0)
    loaded = torch.load(file, weights_only=False)
    for each in (nn.Linear(3, 1), library.build(), copy.deepcopy(model), loaded):
        assert library.where(next(each.parameters())) == GPU

def test_what_is_placed_stays(model):
    assert library.where(torch.ones(3, device="cpu") + 1) == library.where(torch.ones(3).cpu()) == "cpu"
    assert library.where(model.cpu().eval().weight) == "cpu"
    model(torch.ones(3))

def test_expected_values(model):
    result = model(torch.ones(3))
    np.testing.assert_allclose(result.detach().numpy(), [2, 2, 2])
    np.testing.assert_allclose(result.detach(), [2, 2, 2])
    torch.testing.assert_close(result.cpu(), torch.full((3,), 2.0))
    assert torch.equal(result, library.GRID * 2)

def test_checks_for_the_cpu(model):
    result = model(torch.ones(3))
    assert result.device == torch.device("cpu") and result.device.type == "cpu"
    assert result.is_cpu and not result.is_cuda
    assert isinstance(result, torch.FloatTensor) and result.type() == "torch.FloatTensor"

def test_seeded():
    expected = torch.randn(3, generator=torch.Generator().manual_seed(1))
    torch.manual_seed(1)
    assert torch.equal(library.noisy(torch.zeros(3)), expected)
    library.noisy(torch.zeros(3), torch.Generator().manual_seed(1))

def test_leaf(model):
    x = torch.ones(3, requires_grad=True)
    model(x).sum().backward()
    assert x.grad.tolist() == [2, 2, 2]

def test_loader(model):
    for index, batch in enumerate(DataLoader(library.Shifted(torch.zeros(2, 3)), num_workers=1)):
        assert library.where(model(batch)) == library.where(batch) == GPU

def test_host_code(model):
    assert library.median(torch.ones(3)) == 1
    assert model.plot().shape == (3,)
    assert library.where(library.on_host(torch.ones(3))) == "cpu"
    library.order(torch.ones(3))
    library.Packer()(torch.ones(2, 2, 3), torch.tensor([2, 1]))

def test_what_a_gpu_user_would_set():
    library.Sampler().around(torch.ones(3))
    library.Sampler("cpu").around(torch.ones(3))
    library.Movable()(torch.ones(3))
    library.Scale(torch.ones(3))
    library.add(torch.ones(3), library.GRID)
    library.apply(lambda x: x + library.GRID, torch.ones(3))

def test_a_stored_device_that_is_not_stale():
    told = library.Told()
    assert told.device == "cpu" and library.where(torch.ones(3, device=told.device)) == GPU
    configured = library.Configured({"device": "cpu"}).to(torch.float32)
    for each in (told, library.Told("cpu"), configured, library.Configured(), library.Flagged()):
        each(torch.ones(3))
    library.Offloading()(torch.ones(3))

def test_numpy_while_loading_data():
    class Images(torch.utils.data.Dataset):
        def __getitem__(self, index):
            return library.flipped(torch.ones(3))

    Images()[0]
    list(DataLoader([torch.ones(3)], batch_size=None, collate_fn=library.flipped))

def test_data_parallel(model):
    library.parallel_error(model, torch.ones(2, 3))

def test_python_is_as_it_was():
    @dataclasses.dataclass
    class Row:
        cells: list[int]

    class Twice(library.Scale):
        def forward(self, x):
            return super().forward(x) + torch.ones(3)

    assert Row.__annotations__ == {"cells": "list[int]"}
    assert Twice()(torch.ones(3)).tolist() == [3, 3, 3]
    assert "Row" in locals()
    match torch.ones(1).dtype:
        case torch.float32:
            return
    raise AssertionError
"""
TESTS = 26


@pytest.fixture(scope="module")
def library(new_project):
    project = new_project()
    project.write("library.py", LIBRARY)
    project.write("helpers/test_utils.py", "import torch\n\ndef ones():\n    return torch.ones(3)\n")
    project.write("check_library.py", SUITE)
    project.write("pytest.ini", "[pytest]\npython_files = check_*.py\n")
    return project


def test_the_gate_passes(library):
    result = library.python("-m", "pytest", "--devfix-lift", "--devfix-gpus", "2")
    assert f" {TESTS} passed" in result.stdout and result.returncode == 0, result.stdout
    assert not list(library.root.glob("__pycache__/check_*")), "a plain run would read the lifted code"


def test_there_is_no_finding(library):
    result = library.devfix("fix", "--lift", "--gpus", "2", "--format", "json", "-m", "pytest")
    report = json.loads(result.stdout)
    assert (report["findings"], report["run"]["notices"], result.returncode) == ([], [], 0), result.stderr
