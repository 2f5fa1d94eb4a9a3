"""What a setting comes to where there is no GPU, if the user sets nothing."""

import ast
import re
from collections.abc import Iterator, Mapping

from devfix.analysis.calls import root_name
from devfix.analysis.code import last_name
from devfix.analysis.provenance import items_of
from devfix.fixes.cuda_uses.evaluation import (
    SOME_INDEX,
    UNKNOWN,
    Evaluation,
    Value,
    compared,
    conditions_of,
    keyword,
    option_named,
    spelled,
)
from devfix.fixes.cuda_uses.guards import guards_of
from devfix.fixes.cuda_uses.origins import origins_of
from devfix.fixes.cuda_uses.owners import NAMES_SETTINGS
from devfix.fixes.cuda_uses.project import Project
from devfix.fixes.portable.config_files import PARSERS, ConfigFiles

_ANSWERS = {
    "torch.cuda.is_available": False,
    "torch.cuda.device_count": 0,
    "torch.accelerator.is_available": False,
    "torch.accelerator.device_count": 0,
    "torch.accelerator.current_accelerator": None,
}
_CONVERSIONS = {"bool": bool, "int": int, "len": len}
_DEFINES_FLAG = ("DEFINE_bool", "DEFINE_boolean", "DEFINE_string", "DEFINE_integer")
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

    def outcomes(self, test: ast.AST) -> set[bool | None]:
        """None stands for one that the source does not tell."""
        return {_truth_of(each.value) for each in self.values(test)} or {None}

    def _truth(self, test: ast.AST) -> bool | None:
        outcomes = self.outcomes(test)
        return outcomes.pop() if len(outcomes) == 1 else None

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
            case ast.UnaryOp(ast.Not(), inner):
                yield from (
                    Value(UNKNOWN if each is None else not each, node) for each in self.outcomes(inner)
                )
            case ast.Compare(left, [operator], [right]):
                others = self.values(right)
                pairs = ((one.value, other.value) for one in self.values(left) for other in others)
                yield from (Value(each, node) for each in {_compare(a, operator, b) for a, b in pairs})
            case ast.Compare():
                yield Value(UNKNOWN, node)
            case ast.BoolOp(operator, [*first, last]):
                goes_on = isinstance(operator, ast.And)
                for part in first:
                    values = self.values(part)
                    yield from (each for each in values if _truth_of(each.value) is not goes_on)
                    if all(_truth_of(each.value) is (not goes_on) for each in values) and values:
                        return
                yield from self.values(last)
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
            case ast.Call(args=[default, *_]) if called == "typer.Option":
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
            own = list(self._reachable(list(items_of(self._code, read.value, key)), node))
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
        calls = project.named("set_defaults", ast.Call, read)
        defaults = [given for each in calls if (given := keyword(each, read.attr))]
        flags = (each for name in _DEFINES_FLAG for each in project.named(name, ast.Call, read))
        defaults += [each.args[1] for each in flags if each.args[1:] and spelled(each.args[0]) == read.attr]
        made = (each for each in origins_of(project, read.value) if isinstance(each, ast.Call))
        defaults += [given for each in made if (given := keyword(each, read.attr))]
        if defaults:
            yield from (value for each in defaults for value in self.values(each))
            return
        # Of two options that fill one attribute, as `--cuda` and `--no-cuda` do, the first gives the default.
        first: dict[tuple[ast.AST, str], ast.Call] = {}
        for each in super()._declared(read):
            around = (part for part in self._code.ancestors(each.origin) if isinstance(part, ast.Call))
            option = next((part for part in around if last_name(part) == "add_argument"), None)
            if option is None:
                yield each
            elif first.setdefault((self._code.scope_of(option), root_name(option)), option) is option:
                is_rewritten = each.origin in self._rewritten
                yield from self.values(each.origin) if is_rewritten else [_parsed(each, option)]

    def _passed(self, parameter: ast.arg) -> Iterator[Value]:
        """click calls a command with the values of its options."""
        for option in getattr(self._code.scope_of(parameter), "decorator_list", ()):
            if self._project.called(option) == "click.option":
                names = [option_named(option).partition("/")[0], *map(spelled, option.args)]
                if parameter.arg in names:
                    default = keyword(option, "default")
                    yield from self.values(default) if default else [Value(None, option)]
                    return
        yield from super()._passed(parameter)

    def _is_reached(self, constant: ast.Constant) -> bool:
        """Not so for `use_gpu = True` under a test that fails, or after an attempt that does."""
        code = self._code
        if any(isinstance(each, ast.Try) for each in code.ancestors(constant)):
            self.has_asked = True
        if not isinstance(code.parent(constant), ast.Assign | ast.IfExp | ast.Return):
            return True
        truths = dict(conditions_of(self._project, constant))
        return all(truths[each] in self.outcomes(each) for each in guards_of(self._project, constant))

    def _holds_settings(self, owner: ast.expr) -> bool:
        """Unlike a tensor, which has a `device` too."""
        while not NAMES_SETTINGS.search(last_name(owner)) and isinstance(owner, ast.Attribute):
            owner = owner.value
        if NAMES_SETTINGS.search(last_name(owner)):
            return True
        made = (part for each in origins_of(self._project, owner) for part in ast.walk(each))
        packages = {self._project.called(each).partition(".")[0] for each in made}
        return any(not packages.isdisjoint(each) for each in PARSERS.values())


def _truth_of(value: object) -> bool | None:
    return None if value is UNKNOWN or value is SOME_INDEX else bool(value)


def _compare(left: object, operator: ast.cmpop, right: object) -> object:
    if not isinstance(operator, ast.In | ast.NotIn):
        outcome = compared(left, operator, right)
        return UNKNOWN if outcome is None else outcome
    if isinstance(left, str) and (
        isinstance(right, str) or (isinstance(right, tuple) and UNKNOWN not in right)
    ):
        return (left in right) == isinstance(operator, ast.In)
    return UNKNOWN


def _converted(name: str, value: object) -> object:
    # A list of GPUs that is given as "-1" is parsed into an empty one.
    if _truth_of(value) is None or (name == "len" and value == "-1"):
        return UNKNOWN
    try:
        return _CONVERSIONS[name](value)  # type: ignore[operator]
    except (TypeError, ValueError):
        return UNKNOWN


def _parsed(default: Value, option: ast.Call) -> Value:
    """argparse gives a default that is a string to the option's `type`."""
    kind = last_name(keyword(option, "type"))
    if not isinstance(default.value, str) or kind in ("", "str"):
        return default
    if kind in _CONVERSIONS:
        return Value(_converted(kind, default.value), default.origin)
    return Value(False, default.origin) if _MEANS_OFF.fullmatch(default.value) else default
