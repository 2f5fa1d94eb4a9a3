"""What a setting comes to where there is no GPU, if the user sets nothing."""

import ast
import re
from collections.abc import Iterator, Mapping

from devfix.analysis.calls import keyword, root_name
from devfix.analysis.code import last_name
from devfix.analysis.cuda.availability import gpu_tests_of
from devfix.analysis.device_strings import spelled
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.options import (
    NAMES_SETTINGS,
    Option,
    click_option,
    option_around,
    other_defaults,
    typer_default,
)
from devfix.analysis.programs import Project
from devfix.analysis.values.evaluation import SOME_INDEX, UNKNOWN, Evaluation, Value, truth_of
from devfix.analysis.values.origins import origins_of
from devfix.analysis.values.steps import items_of
from devfix.fixes.portable.config_files import PARSERS, ConfigFiles

_ANSWERS = {
    "torch.cuda.is_available": False,
    "torch.cuda.device_count": 0,
    "torch.accelerator.is_available": False,
    "torch.accelerator.device_count": 0,
    "torch.accelerator.current_accelerator": None,
}
_CONVERSIONS = {"bool": bool, "int": int, "len": len}
_MEANS_OFF = re.compile(r"(?i)false|f|no|n|off|0")


class Defaults(Evaluation):
    """For one question. `rewritten` has what the places that get a rewrite will come to."""

    def __init__(self, project: Project, files: ConfigFiles, rewritten: Mapping[ast.AST, object]) -> None:
        super().__init__(project)
        self._files, self._rewritten = files, rewritten
        self.has_asked = False
        """Whether the answer depends on the program's own check for a GPU."""
        self.read_from: dict[Value, str] = {}
        """Where in a config file a value is written."""

    def _find(self, node: ast.AST) -> Iterator[Value]:
        called = self._project.called(node)
        match node:
            case _ if node in self._rewritten:
                self.has_asked = True
                yield Value(self._rewritten[node], node)
            case _ if called in _ANSWERS:
                self.has_asked = True
                yield Value(_ANSWERS[called], node)
            case ast.Constant(value):
                yield Value(value if self._is_reached(node) else UNKNOWN, node)
            case ast.List([_, *_] as items) | ast.Tuple(items):
                yield Value(tuple(getattr(each, "value", UNKNOWN) for each in items), node)
            case ast.Call(ast.Name(name), [inner]) if name in _CONVERSIONS:
                yield from (Value(_converted(name, each.value), node) for each in self.values(inner))
            case ast.Call(ast.Attribute(text, "lower" | "strip"), []):
                yield from self.values(text)
            case ast.Call(ast.Attribute(text, "startswith"), [ast.Constant(str(start))]):
                for each in self.values(text):
                    yield Value(
                        each.value.startswith(start) if isinstance(each.value, str) else UNKNOWN, node
                    )
            case ast.Call(args=[_, *given]) if called in ("os.getenv", "os.environ.get"):
                yield from self.values(given[0]) if given else [Value(None, node)]
            case ast.Call() if default := typer_default(self._project, node):
                yield from self.values(default)
            case ast.Call(
                ast.Attribute(owner, "get" | "getboolean" | "getint"), [ast.Constant(str(key)), *rest]
            ):
                is_section = bool(rest) and self._files.entries(
                    spelled(rest[0]) or "", self._code.path_of(node)
                )
                key, rest = (spelled(rest[0]) or "", []) if is_section else (key, rest)
                yield from self._looked_up(node, ast.Subscript(owner, ast.Constant(key)), key, rest)
            case ast.Call(ast.Name("getattr"), [owner, ast.Constant(str(key)), *rest]) if key.isidentifier():
                read = self._code.stand_in(f"({ast.unparse(owner)}).{key}", node)
                yield from self._looked_up(node, read, key, rest)
            case ast.Subscript(_, ast.Constant(str(key))):
                yield from self._looked_up(node, node, key, [])
            case ast.Attribute(owner, key) if self._holds_settings(owner):
                yield from self._looked_up(node, node, key, [])
            case _:
                yield from super()._find(node)

    def _looked_up(self, node: ast.AST, read: ast.AST, key: str, default: list[ast.expr]) -> list[Value]:
        """As the source sets it, or else a config file, an option that is parsed further, or the call."""
        own = list(super()._find(read)) if read is node or isinstance(read, ast.Attribute) else []
        if isinstance(read, ast.Subscript) and read is not node:
            own = list(self._reachable(items_of(self._code, read.value, key).found, node))
        if any(each.value not in (UNKNOWN, SOME_INDEX) for each in own):
            return own
        if entries := self._files.entries(key, self._code.path_of(node)):
            self.read_from |= {Value(each.value, node): each.place for each in reversed(entries)}
            return [Value(each.value, node) for each in entries]
        declared = list(self._declared(read)) if isinstance(read, ast.Attribute) else []
        return (
            declared or [each for one in default[:1] for each in self.values(one)] or [Value(UNKNOWN, node)]
        )

    def _declared(self, read: ast.Attribute) -> Iterator[Value]:
        project = self._project
        defaults = other_defaults(project, read)
        made = (each for each in origins_of(project, read.value).found if isinstance(each, ast.Call))
        defaults += [given for each in made if (given := keyword(each, read.attr))]
        if defaults:
            yield from (value for each in defaults for value in self.values(each))
            return
        # Of two options that fill one attribute, as `--cuda` and `--no-cuda` do, the first gives the default.
        first: dict[tuple[ast.AST, str], Option] = {}
        for each in super()._declared(read):
            option = option_around(self._code, each.origin)
            if option is None:
                yield each
            elif (
                first.setdefault((self._code.scope_of(option.call), root_name(option.call)), option) == option
            ):
                is_rewritten = each.origin in self._rewritten
                yield from self.values(each.origin) if is_rewritten else [_parsed(each, option)]

    def _passed(self, parameter: ast.arg) -> Iterator[Value]:
        if option := click_option(self._project, parameter):
            yield from self.values(option.default) if option.default else [Value(None, option.call)]
        else:
            yield from super()._passed(parameter)

    def _is_reached(self, constant: ast.Constant) -> bool:
        """Not so for `use_gpu = True` under a test that fails, or after an attempt that does."""
        code = self._code
        if any(isinstance(each, ast.Try) for each in code.ancestors(constant)):
            self.has_asked = True
        if not isinstance(code.parent(constant), ast.Assign | ast.IfExp | ast.Return):
            return True
        truths = dict(conditions_of(self._project.code, constant))
        return all(truths[each] in self.outcomes(each) for each in gpu_tests_of(self._project, constant))

    def _holds_settings(self, owner: ast.expr) -> bool:
        """Unlike a tensor, which has a `device` too."""
        while not NAMES_SETTINGS.search(last_name(owner)) and isinstance(owner, ast.Attribute):
            owner = owner.value
        if NAMES_SETTINGS.search(last_name(owner)):
            return True
        made = (part for each in origins_of(self._project, owner).found for part in ast.walk(each))
        packages = {self._project.called(each).partition(".")[0] for each in made}
        return any(not packages.isdisjoint(each) for each in PARSERS.values())


def _converted(name: str, value: object) -> object:
    # A list of GPUs that is given as "-1" is parsed into an empty one.
    if truth_of(value) is None or (name == "len" and value == "-1"):
        return UNKNOWN
    try:
        return _CONVERSIONS[name](value)  # type: ignore[operator]
    except (TypeError, ValueError):
        return UNKNOWN


def _parsed(default: Value, option: Option) -> Value:
    """argparse gives a default that is a string to the option's `type`."""
    kind = option.type
    if not isinstance(default.value, str) or kind in ("", "str"):
        return default
    if kind in _CONVERSIONS:
        return Value(_converted(kind, default.value), default.origin)
    return Value(False, default.origin) if _MEANS_OFF.fullmatch(default.value) else default
