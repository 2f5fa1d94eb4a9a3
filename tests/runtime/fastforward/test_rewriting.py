"""Instrumented code must look, to the program, like the code that it wrote."""

import ast
import dis
import math
from fractions import Fraction
from itertools import count, cycle
from types import CodeType

import pytest

from devfix.runtime.boot.code_cache import compile_instrumented
from devfix.runtime.fastforward import hooks, instrument
from devfix.runtime.fastforward.conditions import condition
from devfix.runtime.fastforward.lengths import length_of
from devfix.runtime.fastforward.sites import Catalog

PROBE = """
import builtins, inspect, traceback
import torch

def same(value):
    return value

def failing():
    yield 1
    raise KeyError

def errors(items, period):
    try:
        for index, item in enumerate(items):
            while same(index) % period == 1:
                break
            if index % period == 0:
                same(item)
    except Exception:
        print(traceback.format_exc())
    print(sorted(locals()))

errors(failing(), 2), errors(5, 2), errors(range(99), 0), errors(range(99), "a")

class Table:
    rows = []
    for step in range(20):
        if step % 7 == 0:
            continue
        rows.append(same(step))
    else:
        print("else", step, rows)

print([same(a + b) for a in range(20) for b in range(a % 3) if b % 2 == 0])
items = iter(range(50))
for item in items:
    if same(item) == 3:
        break
else:
    print("unreachable")
while (item := next(items)) % 9 != 0:
    print(same(item), "%d" % item == "4", torch.tensor(item) % 2 == 0)

def double(x: torch.Tensor, times: int) -> torch.Tensor:
    for step in range(times):
        if step % 2 == 0:
            x = torch.mul(x, 2)
    return x

print(torch.jit.script(double)(torch.ones(1), 3), inspect.getsource(double))
print(sorted(globals()), sorted(vars(Table)), sorted(vars(builtins)))
"""


def test_a_program_cannot_tell_that_it_is_instrumented(project, capfd):
    project.write("probe.py", "import warnings; warnings.simplefilter('ignore')" + PROBE)
    printed = []
    with project.launcher("probe.py") as launcher:
        for fast_forward in (False, True):
            assert launcher.run(fast_forward=fast_forward).succeeded
            printed.append(capfd.readouterr().err)
    assert "ZeroDivisionError" in printed[0]
    assert printed[1] == printed[0]


def call_positions(code):
    found = {step.positions for step in dis.get_instructions(code) if step.opname in ("CALL", "BINARY_OP")}
    return found.union(*(call_positions(each) for each in code.co_consts if isinstance(each, CodeType)))


def test_every_call_keeps_its_position():
    before = call_positions(compile(PROBE, "probe.py", "exec"))
    after = call_positions(compile(instrument(ast.parse(PROBE), "probe.py"), "probe.py", "exec"))
    assert before < after


@pytest.mark.parametrize(
    "text",
    [
        "def forward(x):\n for layer in layers: x = layer(x)",
        "def batches():\n while True: yield load()",
        "async def serve():\n while True: await step()",
        "@numba.njit(cache=True)\ndef kernel(x):\n for i in x: f(i % 2 == 0)",
        "from numba import njit\ndef kernel(x):\n for i in x: f(i)\nfast = njit(kernel)",
        "for i, word in enumerate(words):\n if i % 9 == 0: counts.append(len(word.strip()))",
        "assert width % heads == 0",
    ],
)
def test_some_code_is_left_alone(text):
    assert ast.dump(instrument(ast.parse(text), "alone.py")) == ast.dump(ast.parse(text))


@pytest.mark.parametrize(
    ("test", "passes"),
    [
        ("step >= limit", 90),
        ("step > limit", 91),
        ("step + 1 == limit", 89),
        ("not (step < 2 * limit)", 190),
        ("off is not None and step >= off", math.inf),
        ("step < 0", math.inf),
        ("limit < 0", None),
        ("step > limit and score() > 1", None),
        ("step % 7 == 6 and step > limit", None),
    ],
)
def test_exits_are_foreseen(test, passes):
    values = {"step": 10, "limit": 100, "off": None}
    assert condition(test).passes_until_true(values, {"step": Fraction(1)}) == passes


@pytest.mark.parametrize(
    ("test", "changes"),
    [("step == 50", [40]), ("step in (5, 30, 60)", [20, 50]), ("step < 0.75 * 101", [66]), ("step > 0", [])],
)
def test_turning_points_are_foreseen(test, changes):
    assert condition(test).changes({"step": 10}, {"step": Fraction(1)}) == changes


def test_lengths_are_read_without_taking_an_item():
    items = enumerate(zip(range(30), count(), strict=False))
    assert (length_of(items), next(items)) == (30, (0, (0, 0)))
    assert length_of(cycle("ab")) == math.inf
    assert length_of(each for each in range(3)) is None


def test_a_file_is_instrumented_once_and_its_loops_are_known_to_each_process(tmp_path, monkeypatch):
    def compiled(source):
        monkeypatch.setattr(hooks, "catalog", Catalog())
        code = compile_instrumented(source, "/project/a.py", "a.py", str(tmp_path), cuts_loops=True)
        return code, [vars(site) for site in hooks.catalog.loops.values()], hooks.catalog.comparisons

    source = b"for epoch in range(9):\n if epoch == 5: train()"
    first = compiled(source)
    [entry] = tmp_path.iterdir()
    inode = entry.stat().st_ino
    assert compiled(source) == first
    assert entry.stat().st_ino == inode
    assert (first[1][0]["target"], first[2]) == ("epoch", {"epoch": {"epoch == 5"}})
    assert compiled(source.replace(b"5", b"6"))[2] == {"epoch": {"epoch == 6"}}
