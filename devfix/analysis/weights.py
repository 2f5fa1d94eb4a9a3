"""How a module that is built on the meta device gets its weights."""

import ast
import builtins
import itertools
from collections.abc import Iterator

from devfix.analysis import vocabulary
from devfix.analysis.calls import KEEPS_MODULE, callers
from devfix.analysis.code import Code, end_of, last_name, start_of
from devfix.analysis.values.steps import key_in, sources_of
from devfix.analysis.variables import Binder, readers, statement_of, writers

_READS_NO_WEIGHTS = ("load", "load_file", "print", "join", "eval", "train")
_STAYS_EMPTY = {*KEEPS_MODULE, "bfloat16"} - {"cuda", "cpu"}
_SHALLOW_COPIES = ("dict", "OrderedDict", "copy")
_KEEP_NO_TENSOR = ("sum", "len", "any", "all", "numel", "dtype", "device")
_Keys = tuple[int | str | None, ...]


def is_always_empty(code: Code, module: ast.AST, hops: int = 3) -> bool:
    """Whether the source shows that, on every path, it has just been built on the meta device."""
    binders = writers(code, module) if isinstance(module, ast.Name | ast.Attribute) else []
    return bool(binders and hops) and all(
        code.scope_of(each) is code.scope_of(module) and _is_built_empty(code, each, hops) for each in binders
    )


def is_shared(code: Code, state: ast.AST, hops: int = 5) -> bool:
    """Whether something else uses these tensors: a `state_dict()` holds the module's own, and no copies."""
    if isinstance(state, ast.Call) and last_name(state) in ("deepcopy", "load", "load_file", "state_dict"):
        return last_name(state) == "state_dict"
    if isinstance(state, ast.Name | ast.Attribute) and _is_handed_on_twice(code, state):
        return True
    parts = list(sources_of(code, state).found)
    match state:
        case ast.DictComp(_, value, clauses) if "clone" not in map(last_name, ast.walk(value)):
            parts += [part for each in clauses for part in ast.walk(each.iter)]
        case ast.Subscript(whole) | ast.Call(ast.Attribute(whole, "get" | "copy")):
            parts.append(whole)
        case ast.Attribute(whole) if not writers(code, state):
            parts.append(whole)
        case ast.Call(args=given) if last_name(state) in _SHALLOW_COPIES:
            parts += given
    return hops > 0 and any(is_shared(code, each, hops - 1) for each in parts)


def _is_handed_on_twice(code: Code, read: ast.Name | ast.Attribute) -> bool:
    """`ckpt["model"]` is, by another `ckpt["model"]` or by all of `ckpt`, but not by `ckpt["optimizer"]`."""
    keys = _entry(code, read)[1]
    for binder in writers(code, read):
        calls = set(_takers(code, binder, keys))
        if _may_repeat(code, read, binder) or any(
            not _are_alternatives(code, *pair) for pair in itertools.combinations(calls, 2)
        ):
            return True
    return False


def _entry(code: Code, node: ast.AST) -> tuple[ast.AST, _Keys]:
    """The longest lookup that starts at `node`, and its keys. None stands for any key."""
    parent = code.parent(node)
    match parent, parent and code.parent(parent):
        case ast.Subscript(whole, key) as found, _ if whole is node:
            entry, keys = _entry(code, found)
            return entry, (key_in(key), *keys)
        case ast.Attribute(_, "get"), ast.Call(function, [key, *_]) as call if function is parent:
            entry, keys = _entry(code, call)
            return entry, (key_in(key), *keys)
        case ast.Attribute(_, name) as member, outer if getattr(outer, "func", None) is not parent:
            entry, keys = _entry(code, member)
            return entry, (name, *keys)
    return node, ()


def _takers(code: Code, binder: Binder, keys: _Keys, hops: int = 3) -> Iterator[ast.Call]:
    """The calls that are given the entry of a variable under `keys`, directly or through other variables."""
    for read in readers(code, binder):
        entry, own = _entry(code, read)
        is_other = any(None not in pair and pair[0] != pair[1] for pair in zip(keys, own, strict=False))
        # A longer lookup gives one tensor, as for its shape, and no state dict.
        if is_other or len(own) > len(keys):
            continue
        user = next(each for each in code.ancestors(entry) if each is not entry and not _passes_on(each))
        if isinstance(user, ast.Call) and last_name(user) not in vars(builtins):
            yield user
        for target in user.targets if isinstance(user, ast.Assign) and hops else ():
            if isinstance(target, ast.Name | ast.Attribute):
                yield from _takers(code, target, keys[len(own) :], hops - 1)


def _passes_on(node: ast.AST) -> bool:
    """Whether its value may hold the very tensors of its parts."""
    if isinstance(node, ast.Call | ast.Attribute):
        return last_name(node) in (*_SHALLOW_COPIES, "items", "get")
    return isinstance(node, ast.IfExp | ast.BoolOp | ast.keyword | ast.DictComp | ast.comprehension)


def _are_alternatives(code: Code, one: ast.AST, other: ast.AST) -> bool:
    first, second = set(code.ancestors(one)), set(code.ancestors(other))
    fork = next((each for each in code.ancestors(one) if each in second), None)
    return isinstance(fork, ast.If) and any(
        left.intersection(fork.body) and right.intersection(fork.orelse)
        for left, right in ((first, second), (second, first))
    )


def _may_repeat(code: Code, node: ast.AST, binder: ast.AST, hops: int = 3) -> bool:
    """Whether `node` may run twice while `binder` keeps one value."""
    for around in code.ancestors(node):
        if code.contains(around, binder):
            break
        if isinstance(around, ast.For | ast.While | ast.ListComp | ast.GeneratorExp):
            return True
        if isinstance(around, ast.FunctionDef):
            calls = callers(code, around)
            return len(calls) > 1 or any(hops and _may_repeat(code, each, binder, hops - 1) for each in calls)
    return False


def are_kept_before(code: Code, call: ast.Call) -> bool:
    """Whether the parameters of the module that `call` is a method of were stored earlier in its function."""
    module = ast.unparse(getattr(call.func, "value", call))
    scope = code.scope_of(call)
    listings = (
        each for name in ("parameters", "named_parameters") for each in code.named(name, ast.Call, scope)
    )
    return any(
        end_of(each) < start_of(call)
        and ast.unparse(each).startswith((f"{module}.", f"{module}["))
        and code.scope_of(each) is scope
        and isinstance(statement_of(code, each), ast.Assign | ast.AnnAssign)
        and not any(last_name(outer) in _KEEP_NO_TENSOR for outer in code.ancestors(each))
        for each in listings
    )


def is_strict(load: ast.Call) -> bool:
    """Then it fills every tensor of the state dict, or fails."""
    flags = [*load.args[1:2], *(each.value for each in load.keywords if each.arg in ("strict", None))]
    return all(getattr(each, "value", None) is True for each in flags)


def load_after(code: Code, move: ast.Call) -> ast.Call | None:
    """The `load_state_dict` that fills the moved module before anything can read it."""
    statement = statement_of(code, move)
    names = {ast.unparse(each) for each in getattr(statement, "targets", ())}
    names |= {ast.unparse(move.func.value)} if isinstance(move.func, ast.Attribute) else set()
    block: list[ast.AST] = getattr(code.parent(statement), "body", [])
    for later in block[block.index(statement) + 1 :] if statement in block else ():
        if not isinstance(later, ast.Assign | ast.Expr):
            return None
        for call in (each for each in ast.walk(later) if isinstance(each, ast.Call)):
            is_own = isinstance(call.func, ast.Attribute) and ast.unparse(call.func.value) in names
            if is_own and last_name(call) == "load_state_dict":
                return call
            mentions = any(ast.unparse(each) in names for each in ast.walk(call))
            if mentions and last_name(call) not in (*_READS_NO_WEIGHTS, *KEEPS_MODULE):
                return None
    return None


def _is_built_empty(code: Code, binder: ast.AST, hops: int) -> bool:
    statement = statement_of(code, binder)
    match statement:
        case ast.Assign(value=ast.Call(ast.Attribute(inner, name)) as call) if name in _STAYS_EMPTY:
            if not vocabulary.device_given(call) and is_always_empty(code, inner, hops - 1):
                return True
    block = code.parent(statement)
    calls = [each.context_expr for each in block.items] if isinstance(block, ast.With) else []
    calls += [statement.value] if isinstance(statement, ast.Assign) else []
    return any(
        isinstance(call, ast.Call)
        and (
            last_name(call) == "init_empty_weights"
            or any(
                getattr(each, "value", None) == "meta"
                for each in (*call.args, *(k.value for k in call.keywords))
            )
        )
        for call in calls
    )
