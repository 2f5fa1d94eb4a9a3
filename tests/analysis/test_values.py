"""Following a value back. Above all, an answer that may lack a value must say so."""

import ast

import pytest

from devfix.analysis.code import MAX_FILES_PER_NAME, Code
from devfix.analysis.values.evaluation import UNKNOWN, evaluate
from devfix.analysis.values.gaps import Reason
from devfix.analysis.values.kinds import values_of
from devfix.analysis.values.origins import origins_of
from devfix.analysis.values.steps import is_default, items_of, sources_of

WALKS = {
    "origins": origins_of,
    "kinds": lambda project, node: values_of(project.code, node),
    "evaluation": evaluate,
}
each_walk = pytest.mark.parametrize("walk", WALKS.values(), ids=WALKS)

# The source, why the answer is not complete, and on which line.
GAPS = {
    "undefined": ("ask(x)", Reason.VARIABLE, 1),
    "updated": ("x = 1\nx += t\nask(x)", Reason.VARIABLE, 3),
    "global": ("x = 1\ndef f():\n global x\n x = None\nf()\nask(x)", Reason.VARIABLE, 6),
    "nonlocal": ("def f():\n x = 1\n def g():\n  nonlocal x\n  x = None\n g()\n ask(x)", Reason.VARIABLE, 7),
    "outer scope": ("x = None\ndef f():\n ask(x)\nf()\nx = 1", Reason.VARIABLE, 3),
    "imported over": ("x = 1\nfrom lib import x\nask(x)", Reason.VARIABLE, 3),
    "star import": ("x = 1\nfrom lib import *\nask(x)", Reason.VARIABLE, 3),
    "defined over": ("x = 1\ndef x(): pass\nask(x)", Reason.VARIABLE, 3),
    "captured": ("x = 1\nmatch t:\n case [x]: ask(x)", Reason.VARIABLE, 3),
    "skipped walrus": ("x = None\nc and (x := 1)\nask(x)", Reason.VARIABLE, 3),
    "cut short by an error": ("x = None\ntry:\n f()\n x = 1\nexcept E:\n ask(x)", Reason.VARIABLE, 6),
    "missing else": ("x = None\nif a:\n x = 1\nelif b:\n x = 2\nask(x)", Reason.VARIABLE, 6),
    "with": ("with f() as x:\n ask(x)", Reason.VARIABLE, 1),
    "loop": ("for x in [1, *more]:\n ask(x)", Reason.ITEM, 1),
    "changed list": ("xs = [1]\nxs.insert(0, None)\nask(xs[0])", Reason.ITEM, 3),
    "attribute": ("a.x = 1\nask(b.x)", Reason.ATTRIBUTE, 2),
    "never called": ("def f(x=1):\n ask(x)", Reason.CALLERS, 1),
    "handed on": ("def f(x):\n ask(x)\nf(1)\nmap(f, xs)", Reason.CALLERS, 1),
    "decorated": ("@wrap\ndef f(x):\n ask(x)\nf(1)", Reason.CALLERS, 2),
    "method": ("class A:\n def f(self, x):\n  ask(x)\nA().f(1)", Reason.CALLERS, 2),
    "many callers": ("def f(x):\n ask(x)\n" + "f(1)\n" * 50, Reason.CALLERS, 1),
    "stars": ("def f(x=1):\n ask(x)\nf(1)\nf(**given)", Reason.ARGUMENT, 4),
    "rest": ("def f(*x):\n ask(x)\nf(1)", Reason.ARGUMENT, 3),
    "library": ("import lib\nx = 1 if c else lib.f()\nask(x)", Reason.CALL, 2),
    "falls through": ("def f():\n if c:\n  return 1\nask(f())", Reason.CALL, 4),
    "bare return": ("def f():\n if c:\n  return\n return 1\nask(f())", Reason.CALL, 5),
    "generator": ("def f():\n yield\n return 1\nask(f())", Reason.CALL, 4),
    "replaced function": ("def f():\n return 1\nf = g\nask(f())", Reason.CALL, 4),
}
COMPLETE = {
    "class attribute": ("x = None\nclass A:\n x = 1\nask(x)", {None}),
    "assigned": ("x = None\nx = 1\ny = x\nask(y)", {1}),
    "branch": ("x = 1\nif torch.rand(1):\n x = None\nask(x)", {1, None}),
    "argument": ("def f(x):\n ask(x)\nf(1)\nf(x=None)", {1, None}),
    "default": ("def f(x=None):\n ask(x)\nf(1)\nf()", {1, None}),
    "result": ("def f(x):\n return x\nask(f(1))", {1}),
}


def gaps(answer):
    return {(Reason(each.reason), each.node.lineno) for each in answer.unknown}


@each_walk
@pytest.mark.parametrize("name", GAPS)
def test_an_answer_that_may_lack_a_value_says_why_and_where(asked, walk, name):
    text, reason, line = GAPS[name]
    project, node = asked(text)
    assert (reason, line) in gaps(walk(project, node))


@pytest.mark.parametrize("name", COMPLETE)
def test_what_the_source_shows_is_complete(asked, name):
    text, expected = COMPLETE[name]
    project, node = asked(text)
    origins, kinds = origins_of(project, node), values_of(project.code, node)
    assert {each.value for each in origins.found} == {each.node.value for each in kinds.found} == expected
    assert origins.unknown == kinds.unknown == []
    assert {each.value for each in evaluate(project, node).found} == expected


def test_a_circle_is_no_gap(asked):
    answer = origins_of(*asked("def f(x):\n ask(x)\n f(x)\nf(1)"))
    assert ([each.value for each in answer.found], answer.unknown) == ([1], [])


@each_walk
def test_a_long_chain_is_unknown(asked, walk):
    project, node = asked("x0 = 1\n" + "".join(f"x{n + 1} = x{n}\n" for n in range(400)) + "ask(x400)")
    assert {reason for reason, _ in gaps(walk(project, node))} & {Reason.DEPTH, Reason.BUDGET}


@each_walk
def test_a_spent_budget_is_unknown(asked, walk):
    def choice(depth):
        return f"({choice(depth - 1)} if c else {choice(depth - 1)})" if depth else "1"

    project, node = asked(f"ask({choice(8)})")
    assert (Reason.BUDGET, 1) in gaps(walk(project, node))


@each_walk
def test_a_caller_under_another_name_is_unknown(asked, walk):
    project, node = asked("def f(x):\n ask(x)\nf(1)", other="from main import f as g\ng(None)")
    assert (Reason.CALLERS, 1) in gaps(walk(project, node))


def test_a_search_of_only_the_nearest_files_is_unknown(asked):
    others = {f"other{n}": "from main import f\nf(1)" for n in range(MAX_FILES_PER_NAME)}
    project, node = asked("def f(x):\n ask(x)", **others)
    assert values_of(project.code, node).unknown == []
    near = Code(project.workspace, project.trace, project.files)
    [call] = near.named("ask", ast.Call)
    assert gaps(values_of(near, call.args[0])) == {(Reason.CALLERS, 1)}


@pytest.mark.parametrize(
    "text",
    [
        "x = None\nask(x or 1)",
        "x = None if c else 1\nif x is None and d:\n x = 2\nask(x)",
        "ask(1 if c else 'text')",
        "x = [1] if c else 1\nask(x * 2)",
        "ask(torch.zeros(3, **given))",
    ],
)
def test_a_kind_that_is_left_out_is_unknown(asked, text):
    project, node = asked(text)
    answer = values_of(project.code, node)
    assert answer.found
    assert answer.unknown


@pytest.mark.parametrize(
    ("text", "kinds"),
    [
        ("ask(torch.zeros(3))", {"cpu"}),
        ("ask(torch.zeros(3) + torch.ones(3, device=d))", {"placed"}),
        ("import numpy\nask(numpy.ones(3)[0] * 2)", {"array"}),
        ("def f(x: float | None):\n if x is not None:\n  ask(x)", {"number"}),
        ("xs = []\nxs.append(None)\nfor x in xs:\n ask(x)", {"None"}),
    ],
)
def test_kinds(asked, text, kinds):
    project, node = asked(text)
    assert {each.kind for each in values_of(project.code, node).found} == kinds


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("ask(torch.device('cuda' if torch.cuda.is_available() else 'cpu'))", "cuda"),
        ("ask(torch.device('cuda', rank))", "cuda:{rank}"),
        ("from settings import DEVICE\nask(DEVICE)", "cuda:1"),
        ("ask(a @ b)", UNKNOWN),
    ],
)
def test_evaluation(asked, text, value):
    answer = evaluate(*asked(text, settings="DEVICE = 'cuda:1'"))
    assert [each.value for each in answer.found] == [value]
    assert answer.unknown or value is not UNKNOWN


def test_one_step_tells_a_default_from_an_argument(asked):
    project, node = asked("def f(x=1):\n ask(x)\nf(2)")
    found = sources_of(project.code, node).found
    assert [(each.value, is_default(project.code, each, node)) for each in found] == [(2, False), (1, True)]


def test_one_step_with_too_many_sources_is_unknown(asked):
    project, node = asked("if c: x = 1\n" * 30 + "ask(x)")
    assert gaps(sources_of(project.code, node)) == {(Reason.BUDGET, 31)}


@pytest.mark.parametrize(("text", "is_complete"), [("ask([1, 2])", True), ("xs = [1, 2]\nask(xs)", False)])
def test_only_a_list_that_is_written_out_is_sure_to_hold_its_items(asked, text, is_complete):
    project, node = asked(text)
    answer = items_of(project.code, node, 1)
    assert ([each.value for each in answer.found], not answer.unknown) == ([2], is_complete)
