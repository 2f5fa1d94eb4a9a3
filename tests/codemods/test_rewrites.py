"""The rewrites alone, on the layouts that source files come in. `tests/rules` runs them on real programs."""

import ast

import libcst as cst
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from devfix.analysis.parsed_file import ParsedFile
from devfix.common.bundled import codemods
from devfix.source.patching import splice
from devfix.source.text import Edit


def node_for(source, code):
    start = source.text.rindex(code)
    return source.find(start, start + len(code))


def applied(source, edits):
    text = splice(source.text, [Edit("", each.start, each.end, each.text, each.order) for each in edits])
    ast.parse(text)
    return text


@pytest.mark.parametrize(
    "text",
    [
        "make().to(d)\n",  # nothing to assign to
        "table[next(keys)].to(d)\n",  # the key would be drawn twice
        "y = x.to(d)\n",  # the result is kept
    ],
)
def test_a_result_is_not_assigned(text):
    source = ParsedFile(text)
    assert codemods.assign_result(source, next(source.walk(source.module, cst.Call))) == []


def test_a_transfer_that_also_casts_is_not_removed():
    source = ParsedFile("y = x.to(d, torch.half)\n")
    assert codemods.transfer.remove(source, node_for(source, "x.to(d, torch.half)")) == []


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("f()", "f(device=d)"),
        ("f(a,)", "f(a, device=d,)"),
        ("f((a))", "f((a), device=d)"),
        ("f(a for a in b)", "f((a for a in b), device=d)"),
        ("f(\r\n\ta,  # why\r\n)", "f(\r\n\ta,  # why\r\n\tdevice=d,\r\n)"),
        ("f(\n    a, b\n)", "f(\n    a, b, device=d\n)"),
        ("f(a,\n  b)", "f(a,\n  b, device=d)"),
        ("f(\n    a,\n    **k,\n)", "f(\n    a,\n    device=d,\n    **k,\n)"),
    ],
)
def test_an_argument_follows_the_layout_of_the_call(before, after):
    source = ParsedFile(before)
    assert (
        applied(source, codemods.splice.add_argument(source, node_for(source, before), "device=d")) == after
    )


@pytest.mark.parametrize("lead", ["\f", "try: pass\nexcept E : ", "é = '🔥'; ", "a = 1\r"])
def test_positions_survive_what_libcst_does_not_print_back(lead):
    source = ParsedFile(f"{lead}y = a + b")
    edits = codemods.transfer.send(source, node_for(source, "a + b"), "d")
    assert applied(source, edits) == f"{lead}y = (a + b).to(d)"


@pytest.mark.parametrize(
    ("header", "spelled"),
    [
        ("import torch as th\n", "import torch as th\nx = th.nn.ModuleList(x)"),
        ("from torch.nn import ModuleList as L\n", "from torch.nn import ModuleList as L\nx = L(x)"),
        ("import torch.nn\n", "import torch.nn\nx = torch.nn.ModuleList(x)"),
        (
            '"""Doc."""\nfrom torch.nn import Linear\n',
            '"""Doc."""\nfrom torch.nn import Linear\nimport torch\nx = torch.nn.ModuleList(x)',
        ),
    ],
)
def test_an_import_is_added_only_if_needed(header, spelled):
    source = ParsedFile(header + "x = x")
    assert applied(source, codemods.wrap_in_container(source, node_for(source, "x"), "ModuleList")) == spelled


@pytest.mark.parametrize(
    "after",
    [
        "import argparse\n+import multiprocessing\nimport os\n\nimport torch\n\nfrom .data import load\n",
        "+import multiprocessing\nimport os\nimport torch\n",
        "import json\n+import multiprocessing\nfrom collections import deque\nimport torch\n",
        "+import multiprocessing\nfrom collections import deque\n",
        '"""Doc."""\n\n+import multiprocessing\n+\nimport torch\nimport models\n',
        "#!/usr/bin/env python\n+import multiprocessing\n+\nfrom . import os\n",
        "from __future__ import annotations\n\n+import multiprocessing\n+\nimport torch\n",
        "from __future__ import annotations\n+import multiprocessing\n",
        '"""Doc."""\n+import multiprocessing\n',
    ],
)
def test_an_import_from_the_standard_library_joins_its_kind(after):
    lines = after.splitlines(keepends=True)
    source = ParsedFile("".join(each for each in lines if each[0] != "+") + "start()\n")
    _, edits = codemods.imports.reference(source, "multiprocessing.Pool", node_for(source, "start()"))
    assert applied(source, edits) == after.replace("+", "") + "start()\n"


@pytest.mark.parametrize(
    ("text", "spelled"),
    [
        ("from time import time\nstart()\n", "_time"),
        ("from time import *\ntime()\nstart()\n", "_time"),
        ("import time\ndef f(time):\n    start()\n", "_time"),
        ("import time\ndef f():\n    start()\n    import time\n", "_time"),
        ("def time(): ...\nstart()\n", "_time"),
        ("import time\nfor time in times:\n    start()\n", "_time"),
        ("import time\ndef f(time): ...\nstart()\n", "time"),
        ("import time\ndef f():\n    from time import time\nstart()\n", "time"),
        (
            "class C:\n    time = 0\n    def f(self):\n        start(time=self.time)\n        start()\n",
            "time",
        ),
    ],
)
def test_an_import_neither_takes_a_name_nor_trusts_a_rebound_one(text, spelled):
    source = ParsedFile(text)
    name, edits = codemods.imports.reference(source, "time.perf_counter", node_for(source, "start()"))
    assert name == f"{spelled}.perf_counter"
    assert ("import time as _time\n" in applied(source, edits)) == (spelled == "_time")


def test_a_line_can_follow_the_last_one_of_a_file_with_no_final_newline():
    source = ParsedFile("if a:\n\tb()")
    line = source.statement(node_for(source, "b()"))
    assert applied(source, codemods.splice.insert_after(source, line, "c()")) == "if a:\n\tb()\n\tc()"


EXPRESSIONS = st.recursive(
    st.sampled_from(["a", "b.c", "d[0]"]),
    lambda inner: st.builds(
        str.format,
        st.sampled_from(
            ["{} + {}", "{} * -{}", "({} ** {})", "f({}, k={})", "({} if c else {})", "({}\n @ {})"]
        ),
        inner,
        inner,
    ),
    max_leaves=6,
)


class WithoutTransfers(ast.NodeTransformer):
    def visit_Call(self, node):
        self.generic_visit(node)
        return node.func.value if getattr(node.func, "attr", "") == "to" else node


@settings(max_examples=60, derandomize=True, deadline=None)
@given(EXPRESSIONS, st.randoms(use_true_random=False))
def test_nested_transfers_change_nothing_else(expression, random):
    source = ParsedFile(expression)
    kinds = (cst.BinaryOperation, cst.UnaryOperation, cst.IfExp, cst.Call, cst.Subscript, cst.Attribute)
    chosen = [
        node
        for node in source.walk(source.module, cst.CSTNode)
        if isinstance(node, kinds) and random.random() < 0.5
    ]
    text = applied(source, [edit for node in chosen for edit in codemods.transfer.send(source, node, "d")])
    assert text.count(".to(d)") == len(chosen)
    assert ast.dump(WithoutTransfers().visit(ast.parse(text))) == ast.dump(ast.parse(expression))


def test_a_helper_with_no_parameters_gets_no_branch():
    source = ParsedFile("def fetch():\n    return batch.to(device)\n")
    [transfer] = source.walk(source.module, cst.Call)
    assert codemods.add_container_branch(source, transfer, "list") == []
