"""What an option comes to when the user gives none."""

import pytest

from devfix.analysis.options import click_option, other_defaults, typer_default
from devfix.analysis.values.evaluation import SOME_INDEX, UNKNOWN, evaluate
from devfix.analysis.values.kinds import values_of
from devfix.analysis.variables import writers


@pytest.mark.parametrize(
    ("declared", "value"),
    [
        ("'-g', '--on-gpu', default='cuda'", "cuda"),
        ("'--on-gpu', action='store_true'", False),
        ("'--cpu', dest='on_gpu', action='store_false'", True),
        ("'--on-gpu'", None),
        ("'--on-gpu', type=int, required=True", SOME_INDEX),
        ("'on_gpu'", UNKNOWN),
        ("dest='on_gpu'", UNKNOWN),
        ("'--on-gpu', dest='other', default=1", UNKNOWN),
    ],
)
def test_argparse(asked, declared, value):
    answer = evaluate(*asked(f"parser.add_argument({declared})\nask(args.on_gpu)"))
    assert [each.value for each in answer.found] == [value]


@pytest.mark.parametrize(("name", "kinds"), [("rate", ["number"]), ("lr", [])])
def test_a_number_is_under_the_name_that_argparse_gives_it(asked, name, kinds):
    project, node = asked(f"parser.add_argument('--lr', dest='rate', type=float)\nask(args.{name})")
    assert [each.kind for each in values_of(project.code, node).found] == kinds


def test_set_defaults_and_absl(asked):
    text = "parser.set_defaults(gpu=1, other=2)\nflags.DEFINE_integer('gpu', 3, '')\nask(args.gpu)"
    assert [each.value for each in other_defaults(*asked(text))] == [1, 3]


def test_click(asked):
    options = "@click.option('--fast', default=1)\n@click.option('--gpu/--no-gpu', default=2)"
    project, node = asked(f"import click\n{options}\ndef main(fast, gpu):\n ask(gpu)")
    assert click_option(project, *writers(project.code, node)).default.value == 2


def test_typer(asked):
    assert typer_default(*asked("from typer import Option\nask(Option('cuda'))")).value == "cuda"
