"""Lists the module classes and the tensor functions, with the calls of them that the project shows."""

import ast
import functools
import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from devfix.analysis.imports import aliases_in
from devfix.analysis.parsing import end_of, parse_source
from devfix.common.errors import DevfixError
from devfix.source.listing import MAX_BYTES, list_files
from devfix.source.patching import read_source
from devfix.source.suites import is_test_code
from devfix.trace.calls import Example, Target

_MOST_EXAMPLES = 3
_FACTORIES = ("rand", "randn", "zeros", "ones", "empty", "Tensor", "FloatTensor")
_FOR_THE_HOST = re.compile(
    r"(?i)(?<![a-z])(plot\w*|draw|show|imshow|vis|viz|visuali[sz]\w*|numpy|np|pil|cpu|data|datasets?|(data)?loaders?|"
    r"collate|transforms?|aug|augment\w*|preprocess\w*|save|load|print|log_?g(er|ing)|main|train|demo)(?![a-z])"
)
_FOR_CPU_INPUTS = re.compile(r"(?i)(?<![a-z])(datasets?|cpu)(?![a-z])")
_BEFORE_THE_MOVE = re.compile(r"__init__|__getitem__|_?(init|reset)_\w+|\w*collate\w*")
_CHOOSES = re.compile(r"(?i)(type|mode|version|kind)$")
_SNIPPET = re.compile(
    r"^[ \t]*```+ *py\w*\n(.*?)^[ \t]*```|((?:^[ \t]*(?:>>>|\.\.\.) .*?\n)+)", re.MULTILINE | re.DOTALL
)
_PROMPT = re.compile(r"^[ \t]*(>>>|\.\.\.) ", re.MULTILINE)

Definition = ast.ClassDef | ast.FunctionDef


class Callables:
    def __init__(self, texts: Mapping[str, str]) -> None:
        """`texts` has the project's Python files, and any Markdown with examples."""
        self._texts = texts
        self._mentions: dict[str, list[str]] = {}
        self._indexed: dict[str, dict[str, list[tuple[ast.Call, ast.AST]]]] = {}

    def in_file(self, path: str, also: Collection[str] = ()) -> list[Target]:
        """Last first, since those tend to run the earlier ones. `also` names functions to take anyway."""
        text = self._texts[path]
        tree = None if is_test_code(path, text) else parse_source(path, text)
        found = {each.name: each for each in _definitions(tree.body if tree else [])}
        targets = []
        for node in reversed(found.values()):
            kind: Literal["module", "function"]
            if isinstance(node, ast.ClassDef):
                kind, is_wanted = "module", self._is_module(path, node)
            else:
                kind, is_wanted = "function", node.name in also or self._takes_tensors(path, node)
            if is_wanted:
                examples = self._examples(path, node.name)
                targets.append(
                    Target(path, node.name, kind, node.lineno, end_of(node)[0], examples, _words_in(node))
                )
        return targets

    def _is_module(self, path: str, node: ast.ClassDef) -> bool:
        forward = next((each for each in _definitions(node.body) if each.name == "forward"), None)
        bases = [_last_name(each) for each in node.bases]
        if _FOR_CPU_INPUTS.search(f"{path} {_spaced(node.name)}") or set(bases) <= {"object", "ABC"}:
            return False
        if isinstance(forward, ast.FunctionDef):
            takes_self = [each.arg for each in forward.args.args[:1]] == ["self"]
            return takes_self and "Function" not in bases and not _is_abstract(forward)
        # With no `forward` of its own, it may still keep tensors for that of its base.
        tree = parse_source(path, self._texts[path])
        earlier = (each for each in _definitions(tree.body if tree else []) if each.lineno < node.lineno)
        own_bases = (each for each in earlier if each.name in bases and isinstance(each, ast.ClassDef))
        return any(self._is_module(path, each) for each in own_bases)

    def _takes_tensors(self, path: str, node: ast.FunctionDef) -> bool:
        """Whether it is public, computes with torch, and is not meant for the CPU."""
        if node.name.startswith("_") or _FOR_THE_HOST.search(f"{path} {_spaced(node.name)}"):
            return False
        from_torch = {
            name for name, what in aliases_in(path, self._texts[path]).items() if re.match(r"torch\b", what)
        }
        parameters = {each.arg for each in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)}
        nodes = [part for each in node.body for part in ast.walk(each)]
        calls = [ast.unparse(each.func) for each in nodes if isinstance(each, ast.Call)]
        computes = any(
            (
                each.partition(".")[0] in from_torch
                and not re.search(r"nn\.(init|[A-Z])|optim|distributed|dist\.", each)
            )
            or each.endswith(".cuda")
            for each in calls
        )
        is_annotated = any(
            "Tensor" in ast.unparse(each.annotation) for each in node.args.args if each.annotation
        )
        uses_tensors = computes or (is_annotated and any(each in calls for each in self._module_names(path)))
        return bool(parameters and uses_tensors) and not self._runs_before_the_move(path, node.name, ())

    def _module_names(self, path: str) -> Iterator[str]:
        tree = parse_source(path, self._texts[path])
        classes = (each for each in _definitions(tree.body if tree else []) if isinstance(each, ast.ClassDef))
        return (each.name for each in classes if self._is_module(path, each))

    def _runs_before_the_move(self, path: str, name: str, seen: Collection[str]) -> bool:
        """Whether the project calls it, and only while it builds a module or reads its data."""
        callers = {(file, scope) for file in self._users(path, name) for _, scope in self._calls(file)[name]}
        return bool(callers) and all(
            _BEFORE_THE_MOVE.fullmatch(scope_name := getattr(scope, "name", ""))
            or (
                scope_name not in ("", name, *seen)
                and self._runs_before_the_move(file, scope_name, (*seen, name))
            )
            for file, scope in callers
        )

    def _users(self, path: str, name: str) -> list[str]:
        """Its own file, and the others that name it and do not define it."""
        if name not in self._mentions:
            defines = re.compile(rf"(class|def) {name}\b")
            self._mentions[name] = [
                each for each in self._callers[name] if not defines.search(self._texts[each])
            ]
        return [path, *self._mentions[name][:8]]

    @functools.cached_property
    def _callers(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path, text in self._texts.items():
            for name in set(re.findall(r"\b\w+(?=\()", text)):
                found[name].append(path)
        return found

    def _calls(self, path: str) -> dict[str, list[tuple[ast.Call, ast.AST]]]:
        """By the name that is called, each with its function, or else its file or snippet."""
        if path not in self._indexed:
            text, found = self._texts[path], defaultdict(list)
            snippets = (
                textwrap.dedent(fenced or _PROMPT.sub("", typed)) for fenced, typed in _SNIPPET.findall(text)
            )
            trees = [parse_source(path, text)] if path.endswith(".py") else []
            trees += (parse_source.__wrapped__("", each) for each in snippets)
            for tree in filter(None, trees):
                for call, scope in _calls_in(tree, tree):
                    found[_last_name(call.func)].append((call, scope))
            self._indexed[path] = found
        return self._indexed[path]

    def _examples(self, path: str, name: str) -> tuple[Example, ...]:
        calls = (row for file in self._users(path, name) for row in self._calls(file)[name][:4])
        found = [each for each in dict.fromkeys(_example(*row) for row in calls) if _knowledge(each)]
        return tuple(sorted(found, key=_knowledge, reverse=True)[:_MOST_EXAMPLES])


def _definitions(body: list[ast.stmt]) -> Iterator[Definition]:
    for node in body:
        if isinstance(node, Definition):
            yield node
        elif isinstance(node, ast.If | ast.Try) and "__name__" not in ast.unparse(
            getattr(node, "test", ast.Pass())
        ):
            yield from _definitions([*node.body, *node.orelse])


def _is_abstract(function: ast.FunctionDef) -> bool:
    return all(
        isinstance(each, ast.Raise | ast.Pass)
        or (isinstance(each, ast.Expr) and isinstance(each.value, ast.Constant))
        for each in function.body
    )


def _last_name(node: ast.AST) -> str:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else ""


def _spaced(name: str) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)


def _calls_in(node: ast.AST, scope: ast.AST) -> Iterator[tuple[ast.Call, ast.AST]]:
    pending = [(node, scope)]
    while pending:
        node, scope = pending.pop()
        if isinstance(node, ast.Call):
            yield node, scope
        inner = node if isinstance(node, ast.FunctionDef) else scope
        pending += ((child, inner) for child in reversed(list(ast.iter_child_nodes(node))))


def _example(call: ast.Call, scope: ast.AST) -> Example:
    constants, variables, shapes = _known_in(scope)

    def spelled(node: ast.expr) -> str:
        node = constants.get(node.id, node) if isinstance(node, ast.Name) else node
        for part in ast.walk(node):
            is_own_call = isinstance(part, ast.Call) and not re.match(
                r"(torch\.)?nn\.|partial", ast.unparse(part)
            )
            if is_own_call or isinstance(part, ast.Starred) or getattr(part, "id", None) in variables:
                return ""
        return ast.unparse(node)

    keywords = tuple((each.arg, text) for each in call.keywords if each.arg and (text := spelled(each.value)))
    return Example(tuple(map(spelled, call.args)), keywords, shapes)


@functools.lru_cache(maxsize=64)
def _known_in(scope: ast.AST) -> tuple[dict[str, ast.expr], set[str], tuple[tuple[int, ...], ...]]:
    """Its variables that are constants, all its variables, and the shapes of the tensors that it makes."""
    constants: dict[str, ast.expr] = {}
    variables, shapes = set(), list[tuple[Any, ...]]()
    is_function = isinstance(scope, ast.FunctionDef)
    body = [each for each in getattr(scope, "body", ()) if not isinstance(each, Definition)]
    for node in (part for each in ([scope] if is_function else body) for part in ast.walk(each)):
        match node:
            case ast.arguments(args=args, defaults=defaults):
                variables |= {each.arg for each in ast.walk(node) if isinstance(each, ast.arg)}
                constants |= {
                    each.arg: value for each, value in zip(args[::-1], defaults[::-1], strict=False)
                }
            case ast.Assign([ast.Name(name)], value):
                constants.setdefault(name, value)
            case ast.Name(name, ast.Store()):
                variables.add(name)
            case ast.Call(ast.Attribute(ast.Name("torch"), factory), args) if factory in _FACTORIES and args:
                sizes = args[0].elts if isinstance(args[0], ast.Tuple | ast.List) else args
                values = [
                    getattr(constants.get(getattr(each, "id", ""), each), "value", None) for each in sizes
                ]
                if all(type(each) is int for each in values) and getattr(scope, "name", "") != "__init__":
                    shapes.append(tuple(values))
    return constants, variables, tuple(dict.fromkeys(shapes))


def _knowledge(example: Example) -> int:
    return sum(map(bool, example.positional)) + len(example.keywords) + 5 * bool(example.shapes)


def _words_in(node: Definition) -> tuple[tuple[str, ...], ...]:
    found: dict[str, dict[str, None]] = defaultdict(dict)
    for each in ast.walk(node):
        if isinstance(each, ast.Compare):
            named = each.left
            if isinstance(named, ast.Call) and isinstance(named.func, ast.Attribute):
                named = named.func.value  # As in `mode.lower()`.
            for part in (part for other in each.comparators for part in ast.walk(other)):
                name, value = _last_name(named), getattr(part, "value", None)
                if name and (type(value) is str or (type(value) is int and _CHOOSES.search(name))):
                    found[name][repr(value)] = None
    return tuple((name, *words) for name, words in found.items())


def project_texts(root: Path, named: Sequence[Path] = ()) -> tuple[dict[str, str], list[str]]:
    """What `Callables` takes, and the files that cannot be read. `named` counts even if git ignores it."""
    trees = [each.as_posix() for each in named if (root / each).is_dir() and each.parts]
    files = [each.as_posix() for each in named if (root / each).is_file()]
    texts, unread = {}, []
    for path in sorted({*list_files(root, (".py", "README.md"), trees=trees).paths, *files}):
        try:
            if not path.isprintable() or (root / path).stat().st_size > MAX_BYTES:
                unread.append(path)
            else:
                texts[path] = read_source(root, path).text
        except (OSError, DevfixError):
            unread.append(path)
    return texts, unread
