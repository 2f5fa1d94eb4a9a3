import pytest

from devfix.analysis.unreached import never_ran
from devfix.findings.model import Location
from devfix.source.text import Source
from devfix.trace.model import Trace
from devfix.trace.records import Lines, Span, Visit

RUNS_FULLY = """
import numpy as np
import torch
import torch.nn.functional as F
from torch import nn, zeros

class Stage(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 2)
        self.skip = nn.Identity()

    def forward(self, x):
        x = self.skip(x)
        return F.relu(
            self.layer(x)
        )

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.stages = nn.Sequential(Stage())

    def forward(self, x):
        return self.stages(x)

def configure():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")

def maybe(x, flag):
    y = x.cuda() if flag else x
    y = flag and torch.exp(y)
    return [torch.exp(each) for each in []], lambda: torch.ones(1), np.ones(2).sum().item()

device = configure()
net = Net().to(device)
criterion = nn.MSELoss().to(device)
nn.ReLU().cuda()
x = zeros(2)
x = x.cpu()
x = x.to(device)
x = x.to(device)
x = x.detach()
x = x.contiguous()
z = torch.from_numpy(np.ones(2))
z = torch.as_tensor(z)
count = torch.numel(z)
maybe(x, False)
with torch.no_grad():
    net(x)
loss = criterion(net(x), x)
loss.backward()
torch.save(net.state_dict(), "net.pt")
"""

RUNS_UNSEEN = """
import contextlib
import numpy as np
import torch
import torch.fx
from torch import nn

def squash(x):
    return torch.sigmoid(x)

class Scripted(nn.Linear):
    def forward(self, x):
        return squash(x)

class Graphed(nn.Module):
    def forward(self, x):
        return x.permute(0)

class Quantity:
    to = abs

class Adapted(nn.Module):
    def __init__(self):
        super().__init__()
        self.head = nn.Linear(2, 2)

    def forward(self, x):
        torch.exp(x)
        return self.head(x)

class Counting(torch.utils._python_dispatch.TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return torch.zeros(1)

def wave(x):
    return torch.sin(x)

def share():
    return torch.frombuffer(bytearray(4), dtype=torch.uint8), torch.from_dlpack(np.ones(2))

library = torch.library.Library("unseen", "DEF")
library.define("wave(Tensor x) -> Tensor")
library.impl("wave", wave, "CPU")
x, criterion, adapted = torch.ones(2), nn.MSELoss(), Adapted()
Quantity.to(-1)
torch.ops.unseen.wave(x)
torch.jit.script(Scripted(2, 2))(x)
torch.fx.symbolic_trace(Graphed())(x)
adapted.head = nn.Identity()
adapted(x)
share()
if torch.cuda.is_available():
    criterion = criterion.cuda()
try:
    torch.cat([])
except Exception:
    pass
with contextlib.suppress(ValueError):
    torch.tensor([[1], []])
with Counting():
    x + 1
Quantity.to(-1)
"""

HAS_GAPS = """
import torch
from torch import nn

class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 2)

    def forward(self, x):
        return self.layer(x)

def evaluate(model, batches):
    total = 0
    for batch in batches:
        total += model(batch.cuda())
    return total

def clip(x):
    if x.dim() == 1:
        return x
    return torch.clamp(x, 0, 1)

head, x = Head(), clip(torch.ones(2).cuda())
if x.sum() < 0:
    print("é"); y = torch.exp(x)
    print(y)
    y = y.cpu()
else:
    y = torch.log(x)
"""


@pytest.fixture(scope="module")
def gaps(new_project):
    project = new_project()
    project.write("full.py", RUNS_FULLY)
    project.write("gaps.py", HAS_GAPS)
    project.write("unseen.py", RUNS_UNSEEN)
    project.write("main.py", "import full, gaps, unseen")
    trace = project.trace("main.py")
    assert trace.succeeded
    return lambda path: never_ran(trace, {path: Source(project.read(path))})


def test_a_program_that_ran_fully_lists_nothing(gaps):
    assert gaps("full.py") == ()


def test_nor_is_code_listed_that_ran_and_left_no_mark(gaps):
    assert gaps("unseen.py") == ()


def test_functions_and_branches_that_never_ran_are_listed(gaps):
    assert gaps("gaps.py") == (
        Location("gaps.py", 9, 4, 10, 28),
        Location("gaps.py", 15, 8, 15, 36),
        Location("gaps.py", 21, 4, 21, 31),
        Location("gaps.py", 25, 16, 27, 15),
    )


def test_cells_share_their_imports_and_may_hold_magics():
    sources = {"a.ipynb#1": Source("from torch import ones"), "a.ipynb#2": Source("!ls\n%time ones(1)")}
    assert never_ran(Trace(), sources) == (Location("a.ipynb#2", 2, 6, 2, 13),)


def listed(code, *records):
    return [each.line for each in never_ran(Trace(records), {"a.py": Source(code)})]


@pytest.mark.parametrize(
    ("code", "ran", "expected"),
    [
        ("import scipy\ndef f(x):\n    return scipy.special.softmax(x)", [1, 2], []),
        ("def f(x):\n    torch.ones(1)\n    if x:\n        return\n    x.cuda()", [1, 2, 3, 4], [5]),
        ("torch.ones(1)\nleave()\nx.cuda()", [1, 2], [3]),
        ("try:\n    torch.ones(1)\n    torch.ones(2)\nexcept E:\n    x.cuda()", [1, 2, 5], [3]),
        ("def save(m):\n    torch.jit.script(m)\ndef forward(x):\n    x.cuda()", [1, 2, 3], [3]),
        ("if flag: x.cuda()", [1], [1]),
        ("def f(self): self.a()\nself.a = torch.nn.ReLU()\nsetattr(m, *m.named_modules())", [1, 2, 3], []),
    ],
)
def test_what_follows_from_the_lines_that_ran(code, ran, expected):
    assert listed(code, Lines("a.py", tuple(ran))) == expected


def test_the_lines_of_two_runs_are_united():
    code = "if flag:\n    x.cuda()\nelse:\n    x.cpu()"
    assert listed(code, Lines("a.py", (1, 2))) == [4]
    assert listed(code, Lines("a.py", (1, 2)), Lines("a.py", (1, 4))) == []


def test_an_old_trace_is_read_by_where_torch_was_called():
    code = "def f(x):\n    x.cpu()\n    torch.ones(1)\n    if x:\n        return\n    x.cuda()"
    assert listed(code, Visit(Span("a.py", 3, 4, 3, 17), "cpu")) == [6]
