"""Finds the project's own name for the GPU that a use means: `device`, `args.device`, `config.device`."""

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

from devfix.analysis.calls import root_name
from devfix.analysis.code import end_of, last_name, start_of
from devfix.analysis.cuda.layout import are_one_gpu
from devfix.analysis.cuda.literals import NAMES_A_DEVICE, is_device_argument
from devfix.analysis.device_strings import index_of
from devfix.analysis.programs import Project, globals_named
from devfix.analysis.settings import follows_tensor
from devfix.analysis.values.evaluation import evaluate
from devfix.analysis.variables import is_on_self, statement_of, writers
from devfix.analysis.vocabulary import words
from devfix.common.device_names import is_gpu
from devfix.diagnosis.symptoms import is_direct, is_module_move
from devfix.fixes.naming.setting_owners import has_setting
from devfix.trace.hidden import has_hidden_name
from devfix.trace.records import Placement

_OWNERS = words("args opt opts config cfg conf self self.args self.opt self.config self.cfg")


@dataclass(frozen=True)
class Setting:
    text: str
    is_local: bool
    origins: tuple[ast.AST, ...]
    """The literals that it comes from, which may be hard-coded themselves."""


@dataclass(frozen=True)
class Seen:
    """What was in scope, and on the device of a placement, every time that it ran."""

    settings: frozenset[str] = frozenset()
    tensors: frozenset[str] = frozenset()
    follows_user: bool = False
    """There was no GPU to see, so the project's `device` is taken at its word, also if it says CPU."""
    is_torch_call: bool = False
    """The call reached torch with no method of the project's in between."""


def settings_for(project: Project, at: ast.AST, gpu: str, seen: Seen) -> Iterator[Setting]:
    """Those that the source, or else the trace, shows to be that GPU. The nearest come first."""
    code = project.code
    # The trace also shows what libraries keep, such as `src_device_obj`, which exists only with a GPU.
    traced = (each for each in seen.settings if each.isidentifier() or re.search(r"(?i)\Wdevice\W*$", each))
    for text in sorted(
        {*_spellings(project, code.path_of(at)), *traced},
        key=lambda each: (each.count("."), len(each), each),
    ):
        read = code.stand_in(text, at)
        if not _is_defined(project, read, at, text in seen.settings):
            continue
        values = evaluate(project, read).found
        indices = [index_of(each.value) for each in values]
        is_shown = all(each is not None and are_one_gpu(project, each, gpu, at) for each in indices)
        # `cuda:{args.gpu}` may have been that GPU in this run only because the option was left at 0.
        may_differ = any(each and not are_one_gpu(project, each, gpu, at) for each in indices)
        is_users = (
            seen.follows_user and last_name(read).lower() == "device" and bool(values[0].origin is not read)
        )
        is_borrowed = isinstance(read, ast.Name) and follows_tensor(code, read)
        # Another caller may leave a parameter at None, or pass the CPU, and still have got the GPU here.
        is_parameter = isinstance(read, ast.Name) and any(
            isinstance(each, ast.arg) for each in writers(code, read)
        )
        may_be_host = any(each.value is None or (is_parameter and each.value == "cpu") for each in values)
        is_seen = (
            ((text in seen.settings and not may_be_host) or is_users) and not may_differ and not is_borrowed
        )
        if (is_shown or is_seen) and (text in seen.settings or has_setting(project, read)):
            root = code.stand_in(root_name(read), at)
            assert isinstance(root, ast.Name)
            is_local = any(not isinstance(code.scope_of(each), ast.Module) for each in writers(code, root))
            yield Setting(text, is_local and not is_on_self(read), tuple(each.origin for each in values))


def seen_at(project: Project, call: ast.AST) -> Seen:
    placements = _placements(project).get((project.code.path_of(call), *end_of(call)), [])
    recorded = ((project.trace.scopes.get(each.frames[0].scope), each.device) for each in placements)
    scopes = [
        {each for each in scope.bindings if each.device == device} if scope else set()
        for scope, device in recorded
    ]

    def always(kind: str) -> frozenset[str]:
        names = [{each.expression for each in scope if each.kind == kind} for scope in scopes]
        common = set.intersection(*names) if names else ()
        return frozenset(each for each in common if not has_hidden_name(each))

    settings = frozenset(
        each for each in always("device") if NAMES_A_DEVICE.search(re.findall(r"\w+", each)[-1])
    )
    return Seen(settings, always("tensor"), is_torch_call=bool(placements))


@functools.lru_cache(maxsize=4)
def _placements(project: Project) -> dict[tuple[str, int, int], list[Placement]]:
    found = defaultdict(list)
    for each in project.trace.placements.values():
        if each.frames and is_gpu(each.device) and (is_direct(each) or is_module_move(each)):
            span = each.frames[0].span
            if each.kind in ("factory", "transfer", "move"):
                found[span.path, span.end_line, span.end_column].append(each)
    return found


@functools.lru_cache(maxsize=4096)
def _spellings(project: Project, path: str) -> frozenset[str]:
    found = {
        f"{owner}.{name}"
        for owner in (*_OWNERS, *project.aliases(path))
        if owner != "*"
        for name in ("device", "DEVICE")
    }
    found |= {"device", "DEVICE", *filter(NAMES_A_DEVICE.search, project.aliases(path))}
    for node in (each for cell in project.cells_sharing_globals(path) for each in project.nodes(cell)):
        if isinstance(node, ast.arg) and NAMES_A_DEVICE.search(node.arg):
            found.add(node.arg)
        elif isinstance(node, ast.Name | ast.Attribute | ast.Subscript):
            is_named_so = NAMES_A_DEVICE.search(last_name(node)) and not project.qualified(node).startswith(
                "torch"
            )
            is_plain = not any(isinstance(each, ast.Call) for each in ast.walk(node))
            if is_plain and (is_named_so or is_device_argument(project, node)):
                found.add(ast.unparse(node))
    return frozenset(found)


def _is_defined(project: Project, read: ast.AST, at: ast.AST, was_seen: bool) -> bool:
    """Whether it surely has its value by then."""
    code, path, root = project.code, project.code.path_of(at), root_name(read)
    site, function = project.site(at), code.scope_of(at)
    if site is None:
        return False
    is_in_body = (
        any(code.contains(each, at) for each in getattr(function, "body", ()))
        if isinstance(function, ast.FunctionDef)
        else True
    )
    if not is_in_body or code.class_of(at) is not code.class_of(function):
        return False
    name = code.stand_in(root, at)
    assert isinstance(name, ast.Name)
    binders = [each for each in writers(code, name) if code.path_of(each) == path]
    if project.workspace.shares_globals(path) and not binders:
        cells = project.cells_sharing_globals(path)
        return any(globals_named(project, root, each) for each in cells[: cells.index(path)])
    if not site.source.is_bound(root, site.node):
        is_starred = not binders and root not in project.aliases(path) and globals_named(project, root, path)
        if not is_starred:
            return False
    if isinstance(read, ast.Name | ast.Attribute):
        stores = [each for each in writers(code, read) if code.path_of(each) == path]
        if isinstance(read, ast.Attribute) and not was_seen and not _is_set_in_time(project, read, at):
            return False
        binders += [each for each in stores if isinstance(code.scope_of(each), ast.Module)]
    return all(_comes_first(project, each, at) for each in binders)


def _is_set_in_time(project: Project, read: ast.Attribute, at: ast.AST) -> bool:
    """An attribute exists from the statement that sets it. An option or a module's global always does."""
    code, function = project.code, project.code.scope_of(at)
    stores = [
        each
        for each in writers(code, read)
        if project.share_program(at, each)
        and last_name(getattr(each, "value", None)) == last_name(read.value)
    ]
    if isinstance(read.value, ast.Attribute) and not _is_set_in_time(project, read.value, at):
        return False
    if not stores:
        return not is_on_self(read)
    own = [each for each in stores if code.scope_of(each) is function]
    if own:
        return end_of(statement_of(code, own[-1])) < start_of(at) and _is_unconditional(project, own)
    if is_on_self(read):
        # A stored device is not the replica's, nor that of a module that has since been moved.
        setters = [
            each
            for each in stores
            if last_name(code.scope_of(each)) == "__init__" and code.class_of(each) is code.class_of(at)
        ]
        calls = (
            call
            for each in setters
            for call in code.named(last_name(function), ast.Call, code.scope_of(each))
        )
        return (
            bool(setters)
            and _is_unconditional(project, setters)
            and all(start_of(each) > start_of(setters[-1]) for each in calls)
        )
    calls = (
        call for each in stores for call in code.named(last_name(function), ast.Call, code.scope_of(each))
    )
    is_everywhere = all(
        code.path_of(each) == code.path_of(at) or not project.importers(code.path_of(each)) for each in stores
    )
    is_only_program = (
        len([each for each in project.program(code.path_of(at)) if not project.importers(each)]) == 1
    )
    return (
        is_everywhere
        and is_only_program
        and _is_unconditional(project, stores)
        and all(
            start_of(each) > start_of(stores[0]) or code.path_of(each) != code.path_of(stores[0])
            for each in calls
        )
    )


def _is_unconditional(project: Project, stores: list[ast.Name | ast.arg | ast.Attribute]) -> bool:
    blocks = [project.code.parent(statement_of(project.code, each)) for each in stores]
    return any(
        not isinstance(each, ast.If) or "__name__" in ast.unparse(each.test) or blocks.count(each) > 1
        for each in blocks
    )


def _comes_first(project: Project, binder: ast.AST, at: ast.AST) -> bool:
    """A function may be called before a global that it would read is set."""
    code = project.code
    tree = code.scope_of(binder)
    if not isinstance(tree, ast.Module) or start_of(binder) < start_of(at):
        return True
    if code.scope_of(at) is tree:
        return False
    defined = {last_name(each) for each in tree.body if isinstance(each, ast.FunctionDef | ast.ClassDef)}
    calls = (
        each for name in defined for each in code.named(name, ast.Call, tree) if code.scope_of(each) is tree
    )
    return all(start_of(each) > start_of(binder) for each in calls)
