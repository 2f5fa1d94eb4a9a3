"""What a device expression is in every run, whatever the options. Any doubt makes the answer no.

`values.evaluation` answers for the default settings, and guesses from names. Nothing here does.
"""

import ast
import functools
from typing import Literal

from devfix.analysis import scopes
from devfix.analysis.calls import keyword, passed_to
from devfix.analysis.code import last_name, start_of
from devfix.analysis.device_strings import index_of, spelled
from devfix.analysis.imports import Import, bound_by, module_of
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.options import Option, options_named, parses_arguments
from devfix.analysis.programs import Project, callers_in_program
from devfix.analysis.values.evaluation import compared
from devfix.analysis.values.gaps import gaps_at
from devfix.analysis.values.origins import origins_of
from devfix.analysis.values.receivers import is_tensor
from devfix.analysis.values.walk import ends_of
from devfix.analysis.variables import assigned_value

Kind = Literal["None", "index", "name", "device", "unknown"]
"""A `name` is a string, and a `device` a `torch.device`."""
_DEFINITIONS = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef


def gpu_of(project: Project, node: ast.AST) -> str | None:
    """The index of the GPU that it names wherever there is one. An empty string for the current GPU."""

    def step(each: ast.AST) -> list[ast.AST]:
        match each:
            case ast.IfExp(test, body, orelse) if (meaning := asks_for_gpu(project, test)) is not None:
                return [body if meaning else orelse]
            case ast.Call(args=[inner], keywords=[]) if project.called(each) == "torch.device":
                return [inner]
        values = _values(project, each)
        if isinstance(each, ast.Name | ast.Attribute):
            return [value for value in values if not _runs_only_without_gpu(project, value)]
        return values

    ends = ends_of(project.code, node, step).found
    indices = {index_of(each.value) if isinstance(each, ast.Constant) else None for each in ends}
    return indices.pop() if len(indices) == 1 else None


def asks_for_gpu(project: Project, test: ast.AST, hops: int = 4) -> bool | None:
    """True for a test that holds exactly where there is a GPU, False for its opposite, and else None."""
    match test:
        case _ if not hops:
            return None
        case ast.UnaryOp(ast.Not(), inner) | ast.Compare(inner, [ast.Eq() | ast.Is()], [ast.Constant(False)]):
            meaning = asks_for_gpu(project, inner, hops - 1)
            return None if meaning is None else not meaning
        case ast.IfExp(inner, ast.Constant(True), ast.Constant(False)):
            return asks_for_gpu(project, inner, hops - 1)
        case ast.Compare(count, [operator], [ast.Constant(int(number))]):
            ends = ends_of(project.code, count, functools.partial(_values, project)).found
            none, one, many = (compared(each, operator, number) for each in (0, 1, 2**30))
            is_count = all(project.called(each) == "torch.cuda.device_count" for each in ends)
            return one if is_count and number <= 1 and one == many != none else None
        case ast.Call():
            return project.called(test) in ("torch.cuda.is_available", "torch.cuda.device_count") or None
        case ast.Name() | ast.Attribute():
            meanings = {asks_for_gpu(project, each, hops - 1) for each in _values(project, test)}
            return meanings.pop() if len(meanings) == 1 else None
    return None


def kinds_of(project: Project, node: ast.AST) -> set[Kind]:
    ends = ends_of(project.code, node, functools.partial(_values, project)).found
    return {kind for each in ends for kind in _kinds(project, each)}


def is_set(project: Project, read: ast.AST) -> bool:
    """Whether reading this variable, or this global of a module, cannot raise."""
    code, path = project.code, project.code.path_of(read)
    if isinstance(read, ast.Attribute):
        host = project.file_of(project.qualified(read.value), path) if project.qualified(read.value) else ""
        is_whole = bool(host) and path not in project.all_imports_of(host)
        return is_whole and _always_sets(project, host, read.attr) and is_set(project, read.value)
    if not isinstance(read, ast.Name):
        return False
    place = list(code.ancestors(read))
    if scopes.sure_binding(read.id, place):
        return True
    home = scopes.home_of(read.id, place)
    if not isinstance(home, ast.Module):
        outside = next(each for each in place if code.parent(each) is home)
        return scopes.sure_binding(read.id, list(code.ancestors(outside))) is not None
    if scopes.sure_binding(read.id, place[-2:]) or _is_set_before_any_call(project, read.id, place[-2]):
        return True
    cells = project.cells_sharing_globals(path)
    imports = (each for each in home.body if isinstance(each, Import) and start_of(each) < start_of(read))
    starred = (project.file_of(module_of(each), path) for each in imports if _is_star(each))
    hosts = [*cells[: cells.index(path)], *starred]
    return any(
        _always_sets(project, each, read.id)
        and (
            each in cells
            or not (path in project.all_imports_of(each) or project.workspace.mentions(each, "__all__"))
        )
        for each in filter(None, hosts)
    )


@functools.lru_cache(maxsize=4096)
def has_hidden_users(project: Project, path: str) -> bool:
    """Whether its globals may be read or set without being named: by `globals()`, or through the module."""
    code = project.code
    calls = (each for cell in project.cells_sharing_globals(path) for each in project.nodes(cell))
    for call in (each for each in calls if isinstance(each, ast.Call) and isinstance(each.func, ast.Name)):
        is_at_top = isinstance(code.scope_of(call), ast.Module) and not call.args
        if last_name(call) in ("globals", "exec") or (last_name(call) in ("vars", "locals") and is_at_top):
            return True
    stem = path.removesuffix(".py").removesuffix("/__init__").rpartition("/")[2]
    for user in project.importers(path):
        names = {stem, *(name for name, target in project.aliases(user).items() if target.endswith(stem))}
        for node in (each for each in project.nodes(user) if last_name(each) in names):
            module, parent = project.qualified(node), code.parent(node)
            is_member = isinstance(parent, ast.Attribute) and parent.attr != "__dict__"
            if module and not is_member and project.file_of(module, user) == path:
                return True
    return False


def _kinds(project: Project, end: ast.AST) -> set[Kind]:
    called = project.called(end)
    match end:
        case ast.Constant(None):
            return {"None"}
        case ast.Constant(int()) | ast.Call(ast.Name("int")):
            return {"index"}
        case _ if called in ("torch.cuda.current_device", "torch.distributed.get_rank") or _is_spawned_index(
            project, end
        ):
            return {"index"}
        case _ if spelled(end) is not None:
            return {"name"}
        case _ if called == "torch.device":
            return {"device"}
        case ast.Attribute(ast.Call(ast.Name("next"), [weights]), "device") if (
            last_name(weights) == "parameters"
        ):
            return {"device"}
        case ast.Attribute(owner, "device") if is_tensor(project, owner):
            return {"device"}
        case ast.Attribute() if options := _options_behind(project, end):
            return {kind for each in options for kind in _kinds_of_option(project, each)}
    return {"unknown"}


def _is_spawned_index(project: Project, end: ast.AST) -> bool:
    """The first parameter of a function that is only given to torch's `spawn`."""
    if not isinstance(end, ast.Name):
        return False
    function = scopes.home_of(end.id, list(project.code.ancestors(end)))
    if (
        not isinstance(function, ast.FunctionDef)
        or scopes.binders(function)[end.id] != function.args.args[:1]
    ):
        return False
    mentions = [
        each for kind in (ast.Name, ast.Attribute) for each in project.named(function.name, kind, end)
    ]
    return {project.called(project.call_given(each)) for each in mentions} == {"torch.multiprocessing.spawn"}


def _options_behind(project: Project, read: ast.Attribute) -> list[Option]:
    """Empty unless it is read from parsed arguments, which nothing else sets."""
    is_parsed = all(
        isinstance(each, ast.Call) and parses_arguments(each) and not each.keywords and not each.args[1:]
        for each in origins_of(project, read.value).found
    )
    is_changed = any(
        not isinstance(each.ctx, ast.Load) for each in project.named(read.attr, ast.Attribute, read)
    ) or any(project.named(name, ast.Call, read) for name in ("setattr", "set_defaults", "vars"))
    if not is_parsed or is_changed or project.named("__dict__", ast.Attribute, read):
        return []
    return [each for each in options_named(project.code, read.attr) if project.share_program(read, each.call)]


def _kinds_of_option(project: Project, option: Option) -> set[Kind]:
    if keyword(option.call, "nargs", "action") or option.type not in ("int", "str", ""):
        return {"unknown"}
    given: Kind = "index" if option.type == "int" else "name"
    if option.default:
        return {given, *kinds_of(project, option.default)}
    is_required = getattr(keyword(option.call, "required"), "value", option.is_required) is True
    return {given} if is_required else {given, "None"}


def _values(project: Project, node: ast.AST) -> list[ast.AST]:
    """All that a choice or a variable may give, at any time. Empty if there may be more."""
    code = project.code
    match node:
        case ast.IfExp(_, body, orelse):
            return [body, orelse]
        case ast.Attribute(owner, name) if module := project.qualified(owner):
            host = project.file_of(module, code.path_of(node))
            binders = _globals(project, name, host) if host else None
        case ast.Name(name):
            home = scopes.home_of(name, list(code.ancestors(node)))
            if isinstance(home, ast.Module):
                binders = _globals(project, name, code.path_of(node))
            else:
                binders = None if name in scopes.declared_in(home) else list(scopes.binders(home)[name])
        case _:
            return []
    given = [_given_to(project, each) for each in binders or ()]
    return [each for values in given for each in values] if all(given) else []


def _given_to(project: Project, binder: ast.AST) -> list[ast.AST]:
    if not isinstance(binder, ast.arg):
        return [value] if (value := assigned_value(project.code, binder)) else []
    if any(gaps_at(project.code, binder)) or project.is_in_package(binder):
        return []
    return list(passed_to(project.code, binder, callers_in_program(project, binder)))


@functools.lru_cache(maxsize=4096)
def _globals(project: Project, name: str, path: str, hops: int = 3) -> list[ast.AST] | None:
    """All that binds a file's global, also where it is imported from. None if there may be more."""
    tree = project.code.tree(path)
    if tree is None or not hops or has_hidden_users(project, path):
        return None
    if any(
        not isinstance(each.ctx, ast.Load) and project.qualified(each.value)
        for each in project.named(name, ast.Attribute, tree)
    ):
        return None
    found: list[ast.AST] = []
    for cell in filter(None, map(project.code.tree, project.cells_sharing_globals(path))):
        if name in scopes.declared_in(cell):
            return None
        own = scopes.binders(cell)
        for binder in (*own.get(name, ()), *own.get("*", ())):
            if not isinstance(binder, Import):
                found.append(binder)
                continue
            host = project.file_of(module_of(binder) or ".", path)
            is_overwritten = name in own and start_of(binder) < start_of(own[name][0])
            if _is_star(binder) and is_overwritten and scopes.is_bound(name, [cell]):
                continue
            original = dict(bound_by(binder)).get(name, name).rpartition(".")[2]
            if not host or (behind := _globals(project, original, host, hops - 1)) is None:
                return None
            found += behind
    return found


def _runs_only_without_gpu(project: Project, value: ast.AST) -> bool:
    tests = (each for each in conditions_of(project.code, value) if not project.code.contains(value, each[0]))
    return any(asks_for_gpu(project, test) == (not truth) for test, truth in tests)


def _always_sets(project: Project, path: str, name: str) -> bool:
    tree = project.code.tree(path)
    return tree is not None and scopes.is_bound(name, [tree])


def _is_set_before_any_call(project: Project, name: str, definition: ast.AST) -> bool:
    """Further down the file than the function that reads it, with nothing between that uses such a one."""
    tree = project.code.parent(definition)
    assert isinstance(tree, ast.Module)
    defined = {each.name for each in tree.body if isinstance(each, _DEFINITIONS)}
    later = tree.body[tree.body.index(definition) + 1 :] if isinstance(definition, _DEFINITIONS) else []
    for statement in later:
        if scopes.sure_binding(name, [statement, tree]):
            return True
        runs_now = getattr(statement, "decorator_list", [statement])
        if any(last_name(each) in defined for part in runs_now for each in ast.walk(part)):
            return False
    return bool(later) and scopes.is_bound(name, [tree])


def _is_star(statement: ast.AST) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.names[0].name == "*"
