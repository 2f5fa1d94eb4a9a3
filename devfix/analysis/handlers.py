"""Finds a handler that may catch an error and carry on. It errs towards too many."""

import ast
import builtins
import functools
from collections.abc import Collection, Iterable, Iterator

from devfix.analysis import scopes
from devfix.analysis.code import Function, last_name
from devfix.analysis.imports import Import
from devfix.analysis.programs import Project
from devfix.analysis.values.origins import origins_of

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef
_CALLS_ANYTHING = ("getattr", "eval", "exec", "globals", "import_module")
_CALLED_AS_OBJECT = ("forward", "__call__")
_Attempt = ast.Try | ast.TryStar | ast.With
_Handler = tuple[ast.AST, list[ast.expr | None]]
"""With the classes that it catches. None stands for any."""
_ITERATES = ast.Subscript | ast.For | ast.comprehension | ast.With
_SPECIAL_METHODS: dict[type[ast.AST], tuple[str, ...]] = {
    ast.Subscript: ("__getitem__", "__setitem__", "__missing__"),
    ast.With: ("__enter__", "__exit__"),
}
_ITERATING = ("__getitem__", "__iter__", "__next__")


def handler_of(project: Project, node: ast.AST, errors: Collection[str], hops: int = 3) -> ast.AST | None:
    """One that may go on after `node` has raised one of these errors. None only if there is none."""
    names = {each for error in errors for each in _with_bases(project, error, node)}
    around = set(project.code.ancestors(node))
    if any(isinstance(each, Function) for each in around - {node}):
        around = {each for each in around if not isinstance(each, ast.Module | ast.ClassDef)}
    for attempt, handlers in _attempts(project, project.program(project.code.path_of(node))):
        catching = [each for each, kinds in handlers if _catches(project, kinds, names)]
        if not catching or (
            around.isdisjoint(attempt.body) and around.isdisjoint(run_by(project, *attempt.body))
        ):
            continue
        for handler in catching:
            last = handler.body[-1] if isinstance(handler, ast.ExceptHandler) else None
            leaves = any(
                isinstance(each, ast.Return | ast.Continue | ast.Break) for each in ast.walk(handler)
            )
            if leaves or not hops or not _ends_run(project, last):
                return handler
            # It may raise another error, which is caught further up.
            is_another = (
                isinstance(last, ast.Raise) and last.exc and last_name(last.exc) != last_name(handler)
            )
            if is_another and last and (outer := handler_of(project, last, errors_of(last), hops - 1)):
                return outer
    return None


def errors_of(statement: ast.AST) -> list[str]:
    """What an `assert`, a `raise` or a call of `exit` raises."""
    if isinstance(statement, ast.Raise):
        return [last_name(statement.exc)]
    return ["AssertionError" if isinstance(statement, ast.Assert) else "SystemExit"]


@functools.lru_cache(maxsize=1024)
def run_by(project: Project, *parts: ast.AST) -> frozenset[ast.AST]:
    """The functions, classes and modules of the project that may run during these statements."""
    found: set[ast.AST] = set()
    pending = list(parts)
    while pending:
        part = pending.pop()
        fresh = {each for node in _executed(part) for each in _leads_to(project, node)} - found
        found |= fresh
        pending += fresh
    return frozenset(found)


def _executed(part: ast.AST) -> Iterator[ast.AST]:
    """Importing a module or making an object runs none of its functions. Those that it names will follow."""
    yield part
    for child in ast.iter_child_nodes(part):
        if not (isinstance(part, ast.Module | ast.ClassDef) and isinstance(child, Function)):
            yield from _executed(child)


def _leads_to(project: Project, node: ast.AST) -> Iterable[ast.AST]:
    code = project.code
    if isinstance(node, ast.ClassDef):
        return [each for each in node.body if last_name(each) in ("__init__", "__new__", "__post_init__")]
    if isinstance(node, Import):
        files = project.files_of(node, code.path_of(node))
        return filter(None, (code.tree(each) for path in files for each in project.all_imports_of(path)))
    if isinstance(node, ast.Name | ast.Attribute):
        return _definitions(project, node) if isinstance(node.ctx, ast.Load) else ()
    if not isinstance(node, ast.Call | ast.Await | _ITERATES):
        return ()
    program = project.program(code.path_of(node))
    if isinstance(node, ast.Call) and last_name(node) in _CALLS_ANYTHING and not node.args[2:]:
        is_method = last_name(node) == "eval" and isinstance(node.func, ast.Attribute)
        return () if is_method else _all_definitions(project, program)
    # A future raises the error of whatever it was given to run.
    if isinstance(node, ast.Await) or (
        isinstance(node, ast.Call) and last_name(node) in ("result", "get") and not node.args
    ):
        return _passed_around(project, program)
    if isinstance(node, ast.Call) and last_name(node) not in ("next", "iter", "list"):
        return _passed_around(project, program) if _calls_a_value(project, node) else ()
    is_loaded = isinstance(node, ast.Subscript) and all(
        project.called(each) in ("torch.load", "json.load") for each in origins_of(project, node.value).found
    )
    return (
        () if is_loaded else _special_methods(project, program, _SPECIAL_METHODS.get(type(node), _ITERATING))
    )


def _definitions(project: Project, read: ast.Name | ast.Attribute) -> list[ast.AST]:
    imported = project.qualified(read)
    name = imported.rpartition(".")[2] or last_name(read)
    is_member = isinstance(read, ast.Attribute) and not imported
    program = _by_name(project, project.program(project.code.path_of(read)))
    return [
        each
        for each in program.get(name, ())
        if (
            isinstance(project.code.parent(each), ast.ClassDef) == is_member
            and _is_visible(project, each, read)
        )
        or (imported and not imported.startswith("torch."))
    ]


def _is_visible(project: Project, definition: ast.AST, read: ast.AST) -> bool:
    """An inner function has its name only in the function around it."""
    scope = project.code.scope_of(definition)
    is_inner = isinstance(scope, Function) and last_name(definition) not in scopes.declared_in(scope)
    return not is_inner or isinstance(read, ast.Attribute) or project.code.contains(scope, read)


def _calls_a_value(project: Project, call: ast.Call) -> bool:
    """As in `model(x)` or `planners[0]()`, where the source does not show what runs."""
    match call.func:
        case ast.Name(name):
            variables = (*project.named(name, ast.Name, call), *project.named(name, ast.arg, call))
            return any(not isinstance(getattr(each, "ctx", None), ast.Load) for each in variables)
        case ast.Attribute(_, name):
            return any(isinstance(each.ctx, ast.Store) for each in project.named(name, ast.Attribute, call))
    return True


@functools.lru_cache(maxsize=64)
def _all_definitions(project: Project, program: frozenset[str]) -> list[ast.AST]:
    return [each for path in sorted(program) for each in project.nodes(path) if isinstance(each, _Definition)]


@functools.lru_cache(maxsize=64)
def _by_name(project: Project, program: frozenset[str]) -> dict[str, list[ast.AST]]:
    found: dict[str, list[ast.AST]] = {}
    for each in _all_definitions(project, program):
        found.setdefault(last_name(each), []).append(each)
    return found


@functools.lru_cache(maxsize=64)
def _special_methods(project: Project, program: frozenset[str], names: tuple[str, ...]) -> list[ast.AST]:
    return [each for name in names for each in _by_name(project, program).get(name, ())]


@functools.lru_cache(maxsize=64)
def _passed_around(project: Project, program: frozenset[str]) -> list[ast.AST]:
    """What a variable may hold: a callable object, a lambda, or what is decorated or named and not called."""
    found = [each for name in _CALLED_AS_OBJECT for each in _by_name(project, program).get(name, ())]
    for node in (each for path in program for each in project.nodes(path)):
        parent = project.code.parent(node)
        if isinstance(node, ast.Lambda) or getattr(node, "decorator_list", None):
            found.append(node)
        elif isinstance(node, ast.Name | ast.Attribute) and isinstance(node.ctx, ast.Load):
            is_used_up = (
                isinstance(parent, ast.ClassDef | ast.Attribute) or getattr(parent, "func", None) is node
            )
            found += [] if is_used_up or last_name(parent) == "super" else _definitions(project, node)
    return found


@functools.lru_cache(maxsize=64)
def _attempts(project: Project, program: frozenset[str]) -> list[tuple[_Attempt, list[_Handler]]]:
    nodes = [each for path in sorted(program) for each in project.nodes(path)]
    managers = [handler for each in nodes for handler in _as_context_manager(each)]
    attempts = (each for each in nodes if isinstance(each, _Attempt))
    return [(each, found) for each in attempts if (found := list(_handlers(project, each, managers)))]


def _handlers(project: Project, attempt: _Attempt, managers: list[_Handler]) -> Iterator[_Handler]:
    if not isinstance(attempt, ast.With):
        yield from _excepts(attempt)
        return
    for given in (each.context_expr for each in attempt.items):
        if not isinstance(given, ast.Call) or _calls_a_value(project, given):
            yield from managers
        elif project.called(given) == "contextlib.suppress":
            yield given, [*given.args]
        elif managers:
            makers = run_by(project, given)
            yield from (each for each in managers if not makers.isdisjoint(project.code.ancestors(each[0])))


def _excepts(attempt: ast.Try | ast.TryStar) -> list[_Handler]:
    return [(each, getattr(each.type, "elts", [each.type])) for each in attempt.handlers]


def _as_context_manager(node: ast.AST) -> list[_Handler]:
    """A `try` around a `yield`, and an `__exit__` that may return True, catch what a `with` block raises."""
    if isinstance(node, ast.Try):
        parts = (each for statement in node.body for each in ast.walk(statement))
        return _excepts(node) if ast.Yield in map(type, parts) else []
    results = ast.walk(node) if isinstance(node, ast.FunctionDef) and node.name == "__exit__" else ()
    values = (each.value for each in results if isinstance(each, ast.Return) and each.value)
    return (
        [(node, [None])] if any(not isinstance(each, ast.Constant) or each.value for each in values) else []
    )


def _catches(project: Project, kinds: list[ast.expr | None], errors: set[str]) -> bool:
    """A variable may hold any error's class."""
    return any(
        each is None or last_name(each) in errors or not _is_class(project, each) for each in kinds
    ) or (bool(kinds) and "" in errors)


def _is_class(project: Project, kind: ast.expr) -> bool:
    name = last_name(kind)
    if hasattr(builtins, name) or (name and project.named(name, ast.ClassDef, kind)):
        return True
    stores = (each for each in project.named(name, ast.Name, kind) if isinstance(each.ctx, ast.Store))
    return bool(project.qualified(kind)) and not any(stores)


def _with_bases(project: Project, error: str, near: ast.AST, hops: int = 5) -> set[str]:
    """An empty name stands for bases that are not known."""
    if isinstance(known := getattr(builtins, error, None), type):
        return {each.__name__ for each in known.__mro__}
    classes = project.named(error, ast.ClassDef, near) if error and hops else []
    bases = [last_name(base) for each in classes for base in each.bases]
    return {error}.union(*(_with_bases(project, each, near, hops - 1) for each in bases)) if bases else {""}


def _ends_run(project: Project, statement: ast.AST | None) -> bool:
    match statement:
        case ast.Expr(ast.Call(ast.Name("exit" | "quit"))) | ast.Raise():
            return True
        case ast.Expr(call):
            return project.called(call) in ("sys.exit", "os._exit")
    return False
