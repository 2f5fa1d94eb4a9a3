"""What decides the device that an expression names: options, the environment, or a tensor."""

import ast
import functools
import itertools
from collections.abc import Iterator

from devfix.analysis import vocabulary
from devfix.analysis.calls import root_name
from devfix.analysis.code import Code, last_name
from devfix.analysis.modules import module_moves
from devfix.analysis.options import parses_arguments
from devfix.analysis.values.kinds import values_of
from devfix.analysis.values.steps import sources_of
from devfix.analysis.variables import is_on_self, writers
from devfix.common.device_names import is_device_name

_HOPS = 6
_MOST_MOVES = 12


@functools.lru_cache(maxsize=16)
def possible_split(code: Code) -> ast.Call | None:
    """A move of a module that, in another run, may put it on another GPU than the rest."""
    named = [(move, vocabulary.device_given(move)) for move in module_moves(code)]
    to_gpus = [
        (move, given)
        for move, given in named
        if given and not vocabulary.says_cpu(given) and not follows_tensor(code, given)
    ]
    deciders = [(move, frozenset(options(code, given)), _gpus_named(code, given)) for move, given in to_gpus]
    for move, own_options, own_gpus in deciders:
        for other_move, other_options, other_gpus in deciders:
            differs = own_options - other_options or (own_gpus - other_gpus and code.may_not_have_run(move))
            if differs and _in_one_program(code, move, other_move):
                return move
    for (move, one), (other_move, other) in itertools.combinations(to_gpus[:_MOST_MOVES], 2):
        if _in_one_program(code, move, other_move) and are_computed_apart(code, one, other):
            return move
    return None


def _in_one_program(code: Code, one: ast.AST, other: ast.AST) -> bool:
    """`train.py` and `eval.py` each choose a device in their own way, and that splits nothing."""
    modules = {list(code.ancestors(each))[-1] for each in (one, other)}
    return len(modules) == 1 or not all(map(_is_script, modules))


def _is_script(module: ast.AST) -> bool:
    tests = (each.test for each in getattr(module, "body", ()) if isinstance(each, ast.If))
    return any(isinstance(each, ast.Compare) and last_name(each.left) == "__name__" for each in tests)


def are_computed_apart(code: Code, one: ast.AST, other: ast.AST) -> bool:
    """Whether either is worked out, as `homes[name]` is, from what the other never reads."""

    def variables(node: ast.AST) -> set[str]:
        parts = [
            each.slice if isinstance(each, ast.Subscript) else each
            for each in expressions_behind(code, node)
            if isinstance(each, ast.Subscript | ast.FormattedValue)
        ]
        parts += [
            each.args[1]
            for each in expressions_behind(code, node)
            if isinstance(each, ast.Call) and last_name(each) == "device" and len(each.args) == 2
        ]
        return {last_name(each) for part in parts for each in ast.walk(part)} - {"", "self"}

    def reads(node: ast.AST) -> set[str]:
        return set(map(last_name, expressions_behind(code, node)))

    return any(
        own and not own & reads(second)
        for first, second in ((one, other), (other, one))
        for own in [variables(first)]
    )


def _gpus_named(code: Code, node: ast.AST) -> set[str]:
    texts = (each.value for each in expressions_behind(code, node) if isinstance(each, ast.Constant))
    return {each for each in texts if isinstance(each, str) and is_device_name(each) and ":" in each}


def conditions(code: Code, node: ast.AST) -> Iterator[str]:
    yield from options(code, node)
    yield from {last_name(each) for each in expressions_behind(code, node)} & {"is_available", "device_count"}


def options(code: Code, node: ast.AST) -> set[str]:
    """The command-line options and environment variables that `node` depends on."""
    found = set()
    for part in expressions_behind(code, node):
        if isinstance(part, ast.Attribute) and _is_parsed(code, part.value):
            found.add(part.attr)
        elif isinstance(part, ast.Compare | ast.Subscript | ast.Call):
            children = {
                last_name(each)
                for child in ast.iter_child_nodes(part)
                for each in (child, getattr(child, "value", None))
                if isinstance(each, ast.AST)
            }
            if children & {"argv", "environ", "getenv"}:
                found.add(ast.unparse(part))
    return found


def _is_parsed(code: Code, node: ast.AST) -> bool:
    return (
        last_name(node) in ("args", "opt", "opts")
        or parses_arguments(node)
        or any(parses_arguments(each) for each in sources_of(code, node).found)
    )


def follows_tensor(code: Code, node: ast.AST) -> bool:
    """Whether the setting is read from a tensor or a module each time, as in `device = x.device`."""
    if isinstance(node, ast.Attribute) and node.attr == "device" and root_name(node) != "torch":
        return (
            (not writers(code, node) and not _is_parsed(code, node.value))
            or isinstance(node.value, ast.Call | ast.Subscript)
            or (not is_on_self(node) and bool(values_of(code, node.value).found))
        )
    sources = [each for each in sources_of(code, node).found if code.scope_of(each) is code.scope_of(node)]
    return isinstance(node, ast.Name) and any(
        isinstance(each, ast.Attribute) and follows_tensor(code, each) for each in sources
    )


def expressions_behind(code: Code, node: ast.AST, hops: int = _HOPS) -> Iterator[ast.AST]:
    """Every expression that goes into the value, with the tests that choose among its assignments."""
    pending, seen = [(node, hops)], set()
    while pending:
        current, left = pending.pop()
        for part in ast.walk(current):
            if part in seen:
                continue
            seen.add(part)
            yield part
            sources = sources_of(code, part).found if left and not _is_parsed(code, part) else []
            pending += [(each, left - 1) for each in sources[:_HOPS]]
            for each in sources if len(sources) > 1 else ():
                block = code.parent(code.parent(each) or each)
                if isinstance(block, ast.If) and isinstance(code.parent(each), ast.Assign):
                    pending.append((block.test, left - 1))
