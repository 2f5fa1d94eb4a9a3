import runpy
from pathlib import Path

import pytest

mutations_in = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks/mutants/mutations.py"))[
    "mutations_in"
]


def mutants(text):
    return [mutation.apply(text.encode()).decode() for mutation in mutations_in("a.py", text.encode())]


@pytest.mark.parametrize(
    "text", ["x.to(dtype)", "x.to(other)", "def f(device=None): ...", "device = x.device"]
)
def test_what_names_no_device_is_left(text):
    assert mutants(text) == []


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("é = zeros((3), device=d)", "é = zeros((3))"),
        ("zeros(3, device=d, dtype=t)", "zeros(3, dtype=t)"),
        ("Generator(device=d)", "Generator()"),
        ("zeros(\n    3,\n    device=d,\n)", "zeros(\n    3,\n)"),
        ("(a + b).to(x.device).sum()", "(a + b).sum()"),
        ("x.to(device=d, non_blocking=True)", "x"),
        ("x.to(device, dtype)", "x.to(dtype)"),
        ("x.to(dtype=t, device=d)", "x.to(dtype=t)"),
    ],
)
def test_only_the_device_is_removed(text, expected):
    assert mutants(text) == [expected]


def test_the_mutated_statement_excludes_its_body_and_its_neighbours():
    source = b"a = 1\nif ones(1, device=d):\n    b = 2\n"
    (mutation,) = mutations_in("a.py", source)
    mutated = mutation.apply(source)
    assert mutation.show(source) == "if ones(1[-, device=d-]):"
    offsets = [mutated.index(text) for text in (b"1\n", b"ones", b"):", b"b = 2")]
    assert [mutation.touches_statement(offset, offset) for offset in offsets] == [False, True, True, False]
