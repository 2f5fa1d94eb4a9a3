"""Reads how a program declares its command line: with argparse, click, typer or absl."""

import ast
import re
from dataclasses import dataclass

from devfix.analysis.calls import keyword
from devfix.analysis.code import Code, last_name
from devfix.analysis.device_strings import spelled
from devfix.analysis.programs import Project

NAMES_SETTINGS = re.compile(r"(?i)(^|_)(args|opts?|options|conf|config|cfg|settings|flags|hparams)$")
_PARSING = ("parse_args", "parse_known_args")
_ABSL_FLAGS = ("DEFINE_bool", "DEFINE_boolean", "DEFINE_string", "DEFINE_integer")


@dataclass(frozen=True)
class Option:
    call: ast.Call
    """The `add_argument` or `click.option` that declares it."""

    @property
    def name(self) -> str:
        """The attribute that it fills."""
        flags = [each for each in self._flags if each.startswith("--")] or self._flags
        named = spelled(keyword(self.call, "dest")) or next(iter(flags), "")
        return named.lstrip("-").replace("-", "_")

    @property
    def default(self) -> ast.expr | None:
        return keyword(self.call, "default")

    @property
    def implied_default(self) -> bool | None:
        """What it is when the call gives no `default`."""
        return {"store_true": False, "store_false": True}.get(spelled(keyword(self.call, "action")) or "")

    @property
    def type(self) -> str:
        return last_name(keyword(self.call, "type"))

    @property
    def is_required(self) -> bool:
        first = spelled(self.call.args[0]) if self.call.args else None
        return bool(keyword(self.call, "required")) or not (first or "").startswith("-")

    @property
    def parser(self) -> ast.expr | None:
        return self.call.func.value if isinstance(self.call.func, ast.Attribute) else None

    @property
    def _flags(self) -> list[str]:
        given = (each.value for each in self.call.args if isinstance(each, ast.Constant))
        return [each for each in given if isinstance(each, str)]


def options_named(code: Code, name: str) -> list[Option]:
    """Those of any argparse parser in the project."""
    return [each for each in map(Option, code.named("add_argument", ast.Call)) if each.name == name]


def option_around(code: Code, node: ast.AST) -> Option | None:
    """The argparse option that `node` declares, or is a part of."""
    calls = (each for each in code.ancestors(node) if isinstance(each, ast.Call))
    return next((Option(each) for each in calls if declares_option(each)), None)


def declares_option(node: ast.AST) -> bool:
    return last_name(node) == "add_argument"


def is_default_keyword(node: ast.AST | None) -> bool:
    return isinstance(node, ast.keyword) and node.arg == "default"


def parses_arguments(node: ast.AST) -> bool:
    return last_name(node) in _PARSING


def parse_unpacked_into(code: Code, target: ast.AST) -> ast.expr | None:
    """The call in `args, rest = parser.parse_known_args()`, given `args`."""
    parent = code.parent(target)
    whole = code.parent(parent) if isinstance(parent, ast.Tuple) and parent.elts[0] is target else None
    return whole.value if isinstance(whole, ast.Assign) and parses_arguments(whole.value) else None


def parser_of_group(node: ast.AST) -> ast.expr | None:
    match node:
        case ast.Call(ast.Attribute(parser, "add_argument_group" | "add_mutually_exclusive_group")):
            return parser
    return None


def other_defaults(project: Project, read: ast.Attribute) -> list[ast.expr]:
    """Those from argparse's `set_defaults`, which override an option's own, and those of absl's flags."""
    calls = project.named("set_defaults", ast.Call, read)
    flags = (each for name in _ABSL_FLAGS for each in project.named(name, ast.Call, read))
    return [
        *(given for each in calls if (given := keyword(each, read.attr))),
        *(each.args[1] for each in flags if each.args[1:] and spelled(each.args[0]) == read.attr),
    ]


def click_option(project: Project, parameter: ast.arg) -> Option | None:
    """click calls a command with the values of its options."""
    for call in getattr(project.code.scope_of(parameter), "decorator_list", ()):
        if project.called(call) == "click.option":
            option = Option(call)
            if parameter.arg in (option.name.partition("/")[0], *map(spelled, call.args)):
                return option
    return None


def typer_default(project: Project, node: ast.AST) -> ast.expr | None:
    is_option = isinstance(node, ast.Call) and project.called(node) == "typer.Option"
    return next(iter(getattr(node, "args", ())), None) if is_option else None
