"""Gives a program at most one global `device`, which files take from a helper that they already import."""

import ast
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import libcst as cst

from devfix.analysis.code import last_name, start_of
from devfix.analysis.cuda import every_run
from devfix.analysis.device_strings import index_of
from devfix.analysis.imports import bound_by, module_of
from devfix.analysis.options import options_named
from devfix.analysis.programs import Project, globals_named, placed
from devfix.analysis.values.evaluation import evaluate
from devfix.analysis.variables import assigned_value
from devfix.common.bundled import codemods
from devfix.fixes.naming.hard_coded import Devices, Named

_NAMES = ("device", "DEVICE")
_UTILITY_MODULE = re.compile(
    r"(?i)\w*(utils?|conf(igs?)?|cfg|settings|common|helpers?|constants|globals?|misc)"
)


@dataclass(frozen=True)
class _Link:
    """An import at the top of `path` that runs `host` before any use."""

    path: str
    host: str
    statement: ast.stmt
    alias: str
    """The module's name in the file. Empty for `from host import ...`."""


def share(devices: Devices) -> tuple[dict[str, Named], set[str]]:
    """Of the files that want a global, those that import one, and those that go without."""
    project, wanting = devices.project, set(devices.wanted_by)
    offers: dict[str, dict[str, Named]] = defaultdict(dict)
    for link in (link for path in sorted(wanting) for link in _links(devices, path)):
        if named := _through(devices, link):
            offers[link.host][link.path] = named

    def served_by(host: str) -> set[str]:
        return wanting.intersection([*project.cells_sharing_globals(host), *offers[host]])

    def claim(host: str) -> tuple[bool, int, bool, int, bool, str]:
        uses = {use.node for path in served_by(host) for use in devices.unnamed(path)}
        # With no global, a function makes its choice once, and each use outside one makes its own.
        choices = {
            each if isinstance(scope := project.code.scope_of(each), ast.Module) else scope for each in uses
        }
        is_shared, is_script = len(served_by(host)) > 1, not project.importers(host)
        return bool(_existing(project, host)), len(choices), is_shared, len(uses), is_script, host

    imported: dict[str, Named] = {}
    served: set[str] = set()
    hosts: set[str] = set()
    for host in sorted({*wanting, *offers}, key=claim, reverse=True):
        takers = {path: named for path, named in offers[host].items() if path not in served}
        if not _existing(project, host):
            is_needed = host in wanting - served or len(takers) > 1
            if not is_needed or hosts & project.program(host) or _has_own_device(project, host):
                continue
            hosts.add(host)
            served.update(project.cells_sharing_globals(host))
        imported |= takers
        served.update(takers)
    return imported, wanting - served


def _has_own_device(project: Project, path: str) -> bool:
    """Whether a new global would be the program's second, or overrule a choice that it offers."""
    code, tree = project.code, project.code.tree(path)
    assert tree is not None
    if any(project.share_program(tree, each.call) for each in options_named(code, "device")):
        return True
    for name in _NAMES:
        variables = project.named(name, ast.Name, tree)
        attributes = project.named(name, ast.Attribute, tree)
        for target in (each for each in variables + attributes if isinstance(each.ctx, ast.Store)):
            value = assigned_value(code, target)
            is_global = isinstance(code.scope_of(target), ast.Module) and not code.class_of(target)
            if is_global or (
                value and _is_choice(project, value) and every_run.gpu_of(project, value) is None
            ):
                return True
    return False


def _is_choice(project: Project, value: ast.expr) -> bool:
    match value:
        case ast.Call(args=[given, *_]) if project.called(value) == "torch.device":
            return not isinstance(given, ast.Constant)
    return isinstance(value, ast.IfExp) and "cuda" in ast.unparse(value)


def _links(devices: Devices, path: str) -> Iterator[_Link]:
    project = devices.project
    if project.cells_sharing_globals(path) != [path] or path.endswith("__init__.py"):
        return
    first_use = min((start_of(each.node) for each in devices.unnamed(path)), default=(0, 0))
    for statement in getattr(project.code.tree(path), "body", ()):
        if start_of(statement) >= first_use or isinstance(statement, ast.FunctionDef | ast.ClassDef):
            return
        if not isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        for name, target in bound_by(statement):
            for module, alias in (target, name), (module_of(statement), ""):
                host = project.file_of(module, path) if module and alias != "*" else ""
                if host and _is_sure(project, path, module, host):
                    yield _Link(path, host, statement, alias)
                    break


def _is_sure(project: Project, path: str, module: str, host: str) -> bool:
    """Whether the import can mean no other file, and finds this one fully run."""
    if project.workspace.parsed(host) is None or host.endswith("__init__.py"):
        return False
    if path in project.all_imports_of(host):
        return False
    own = module.replace(".", "/") + ".py"
    namesakes = [each for each in project.files if f"/{each}".endswith(f"/{own}")]
    folder = posixpath.dirname(path)
    is_in_package = posixpath.join(folder, "__init__.py") in project.files
    is_beside = host == posixpath.join(folder, own) and not is_in_package
    is_script_folder = all(posixpath.dirname(each) == folder for each in project.importers(path))
    return module.startswith(".") or (is_beside and is_script_folder) or namesakes == [host] == [own]


def _through(devices: Devices, link: _Link) -> Named | None:
    project, host = devices.project, link.host
    found = _existing(project, host)
    # Nobody takes the device from a model's file, where `resnet.device` would read as the network's.
    if not _is_utility_module(host) and (not found or ast.ClassDef in map(type, project.nodes(host))):
        return None
    if found and devices.only_proved:
        name, gpus = last_name(found), {every_run.gpu_of(project, found)}
    elif found:
        values = evaluate(project, assigned_value(project.code, found)).found
        name, gpus = last_name(found), {index_of(each.value) for each in values}
    elif _may_define(devices, host):
        name, gpus = devices.free_name(host), {devices.gpu_of_file(host)}
    else:
        return None
    wanted, uses = devices.gpu_of_file(link.path), devices.unnamed(link.path)
    if not all(
        gpu is not None and devices.are_one_gpu(gpu, wanted, use.node) for gpu in gpus for use in uses
    ):
        return None
    definition = [] if found else devices.own_global(host).edits
    if link.alias:
        is_rebound = any(
            isinstance(each, ast.arg) or isinstance(getattr(each, "ctx", None), ast.Store)
            for each in project.nodes(link.path)
            if isinstance(each, ast.Name | ast.arg) and last_name(each) == link.alias
        )
        return None if is_rebound else Named(f"{link.alias}.{name}", definition)
    if not devices.is_free(name, link.path):
        return None
    if stars := project.code.named("*", ast.alias, project.code.tree(link.path)):
        # The last such import may bring any name, and hide one from above.
        if project.code.parent(max(stars, key=start_of)) is link.statement:
            return None if project.workspace.mentions(host, "__all__") else Named(name, definition)
        if start_of(link.statement) < max(map(start_of, stars)):
            return None
    statement = project.syntax(link.statement, cst.ImportFrom)
    edits = codemods.default_device.import_beside(project.source(link.statement), statement, name)
    return Named(name, definition + placed(link.path, edits))


def _may_define(devices: Devices, host: str) -> bool:
    has_torch = devices.project.aliases(host).get("torch") == "torch"
    return host in devices.wanted_by or (has_torch and not every_run.has_hidden_users(devices.project, host))


def _is_utility_module(host: str) -> bool:
    return _UTILITY_MODULE.fullmatch(posixpath.basename(host).removesuffix(".py")) is not None


def _existing(project: Project, host: str) -> ast.AST | None:
    """A global that the module sets once, whenever it is imported, and that nothing changes."""
    code = project.code
    for name in _NAMES:
        match globals_named(project, name, host, hops=0):
            case [ast.Name() as only] if isinstance(assignment := code.parent(only), ast.Assign):
                is_changed = any(
                    isinstance(each.ctx, ast.Store) and project.qualified(each.value)
                    for each in project.named(name, ast.Attribute, only)
                ) or any(isinstance(each, ast.Global) and name in each.names for each in project.nodes(host))
                if code.parent(assignment) is code.tree(host) and not is_changed:
                    return only
    return None
