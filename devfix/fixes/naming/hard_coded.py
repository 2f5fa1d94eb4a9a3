"""Names the GPU that a use means: as the project does, by a nearby tensor, or by one new variable."""

import ast
import functools
import itertools
from collections.abc import Mapping
from dataclasses import dataclass, field

import libcst as cst

from devfix.analysis.added_imports import objection_to_imports
from devfix.analysis.calls import root_name
from devfix.analysis.code import Function, last_name, start_of
from devfix.analysis.cuda import every_run
from devfix.analysis.cuda.layout import are_one_gpu, are_surely_one_gpu, fallback_for
from devfix.analysis.cuda.literals import only_names_device
from devfix.analysis.cuda.uses import PLACING, Use, gpus_of, uses_in
from devfix.analysis.device_strings import spelled
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.programs import Project, globals_named, placed
from devfix.analysis.values.evaluation import evaluate
from devfix.analysis.variables import statement_of, writers
from devfix.common.bundled import codemods
from devfix.fixes.naming import own_variable
from devfix.fixes.naming.nearby import Source, names_at
from devfix.fixes.naming.settings import Seen, seen_at, settings_for
from devfix.source.text import Edit

default_device = codemods.default_device


@dataclass(frozen=True)
class Named:
    text: str
    edits: list[Edit] = field(default_factory=list)
    """Those that define or import it."""
    origins: tuple[ast.AST, ...] = ()
    """For a setting of the project's, the literals that it comes from."""
    follows_tensor: bool = False


class Devices:
    def __init__(
        self,
        project: Project,
        assumed: Seen | None,
        *,
        only_proved: bool = False,
        is_file_by_file: bool = False,
    ) -> None:
        """With nothing `assumed`, the trace tells what was seen. `is_file_by_file` also parts cells.

        With `only_proved`, a name must be that GPU in every run, and not only with the default settings.
        """
        self.project, self.only_proved, self._is_file_by_file = project, only_proved, is_file_by_file
        self._assumed = Seen() if only_proved else assumed
        self.are_one_gpu = functools.partial(are_surely_one_gpu if only_proved else are_one_gpu, project)
        self.imported: Mapping[str, Named] = {}
        """For each file that takes its `device` from another."""
        self.spelled_out: set[str] = set()
        """The files that get no global, since the program has one already, or chooses its device itself."""
        self.wanted_by: set[str] = set()
        """The files that have asked for a global."""
        self.existing = functools.cache(self._existing)
        self._in_scope = functools.cache(self._find_in_scope)
        self._own_variable = functools.cache(self._find_own_variable)
        self._chosen_once = functools.cache(self._choose_once)
        self.unnamed = functools.cache(self._unnamed)
        self.own_global = functools.cache(self._own_global)

    def seen(self, use: Use) -> Seen:
        return self._assumed or seen_at(self.project, call_of(self.project, use))

    def name_for(self, use: Use) -> Named | None:
        """None if no variable is that GPU, and a new one would not serve."""
        project, path, gpu = self.project, self.project.code.path_of(use.node), self._gpu(use)
        if gpu is None:
            return None
        if found := self.existing(use):
            return found
        if gpu and not gpu.isdigit():
            return self._local(use, gpu)
        if path in self.spelled_out:
            chosen = self._chosen_once(project.code.scope_of(use.node))
            return chosen[1] if chosen and chosen[0] == gpu and _is_in_body(project, use.node) else None
        if not self.are_one_gpu(self.gpu_of_file(path), gpu, use.node):
            return None
        self.wanted_by.add(path)
        named = self.imported.get(path) or self.own_global(path)
        return None if objection_to_imports(project, named.edits) else named

    def follows_tensor(self, use: Use) -> bool:
        named = self.existing(use) if use.kind in PLACING else None
        return named is not None and named.follows_tensor

    def to_ask(self, at: ast.AST) -> Named | None:
        """A `torch.device` whose type says whether there is a GPU. None is defined only for that."""
        project, code, path = self.project, self.project.code, self.project.code.path_of(at)
        if self._is_file_by_file:
            return None
        for setting in settings_for(project, at, "", Seen()):
            read = code.stand_in(setting.text, at)
            if self._is_always("", read, at) and every_run.kinds_of(project, read) == {"device"}:
                return Named(setting.text)
        nearby = names_at(project, at, "", only_proved=self.only_proved)
        if own := [each.text for each in nearby if each.source is Source.DEVICE]:
            return Named(own[0])
        defined = self._own_variable(code.scope_of(at))[1]
        if defined and _is_defined_above(project, defined, at):
            return defined
        if path not in self.wanted_by - self.spelled_out or project.cells_sharing_globals(path) != [path]:
            return None
        named = self.imported.get(path) or self.own_global(path)
        is_in_time = isinstance(code.scope_of(at), Function) or _is_defined_above(project, named, at)
        is_hidden = _is_local(project, named.text.partition(".")[0], at)
        return (
            named if is_in_time and not is_hidden and not objection_to_imports(project, named.edits) else None
        )

    def gpu_of_file(self, path: str) -> str:
        """The index that the file names, if all its uses mean that GPU, and else the current one."""
        uses = self.unnamed(path)
        numbers = sorted({gpu for each in uses if (gpu := self._gpu(each))})
        fits = (
            number
            for number in numbers
            if all(self.are_one_gpu(number, self._gpu(each) or "", each.node) for each in uses)
        )
        return next(fits, "")

    def _unnamed(self, path: str) -> list[Use]:
        """The uses of a fixed GPU for which the file, or the notebook, has no name."""
        project = self.project
        uses = (each for cell in project.cells_sharing_globals(path) for each in uses_in(project, cell))
        named = (each for each in uses if each.kind in PLACING and project.site(each.node))
        return [
            each
            for each in named
            if (each.kind != "literal" or only_names_device(project, each.node))
            and (gpu := self._gpu(each)) is not None
            and (not gpu or gpu.isdigit())
            and not self.existing(each)
        ]

    def free_name(self, path: str) -> str:
        return next(name for name in default_device.NAMES if self.is_free(name, path))

    def is_free(self, name: str, path: str) -> bool:
        """For a new global: it hides no other, and nothing hides it where it is read."""
        project, code = self.project, self.project.code
        if any(
            name in project.workspace.words_in(each) and not _assigns(project, name, each)
            for each in project.star_importers(path)
        ):
            return False
        for cell in project.cells_sharing_globals(path):
            defined = {last_name(each) for each in getattr(code.tree(cell), "body", ())}
            if name in defined or name in project.aliases(cell) or globals_named(project, name, cell):
                return False
            if any(isinstance(each, ast.Global) and name in each.names for each in project.nodes(cell)):
                return False
        return not any(_is_local(project, name, each.node) for each in self.unnamed(path))

    def _gpu(self, use: Use) -> str | None:
        gpus = gpus_of(self.project, use)
        return gpus.pop() if len(gpus) == 1 else None

    def _existing(self, use: Use) -> Named | None:
        found = self._in_scope(use)
        replaced, defined = self._own_variable(self.project.code.scope_of(use.node))
        return defined if defined and replaced == (found.text if found else "") else found

    def _find_own_variable(self, function: ast.AST) -> tuple[str, Named | None]:
        """A function's new `device`, and the name that it replaces. Empty where there was none."""
        project, code = self.project, self.project.code
        if self.only_proved or self._is_file_by_file or not isinstance(function, ast.FunctionDef):
            return "", None
        own = [
            each for each in uses_in(project, code.path_of(function)) if code.scope_of(each.node) is function
        ]
        placing = [each for each in own if each.kind in PLACING]
        is_in_body = all(start_of(each.node) >= start_of(function.body[0]) for each in own)
        if not is_in_body or any(self._gpu(each) != "" for each in placing):
            return "", None
        for found in map(self._in_scope, placing):
            if found is None and (edits := own_variable.from_ignored_parameter(project, function, own)):
                # Beside a global, it would be a second style.
                is_alone = not self._needs_global(code.path_of(function))
                return "", Named(own_variable.NAME, edits) if is_alone else None
            is_setting = found and not found.follows_tensor
            if (
                found
                and is_setting
                and (edits := own_variable.from_option(project, function, own, found.text))
            ):
                return found.text, Named(own_variable.NAME, edits, found.origins)
        return "", None

    def _choose_once(self, function: ast.AST) -> tuple[str, Named] | None:
        """A local `device` and its GPU, for a function that would otherwise repeat the choice."""
        project, code, path = self.project, self.project.code, self.project.code.path_of(function)
        name = own_variable.NAME
        if not isinstance(function, ast.FunctionDef) or self._own_variable(function)[1]:
            return None
        # Another use in the function may be given the outer variable that this one would hide.
        is_outer = name in project.aliases(path) or _is_local(project, name, function.body[0])
        if is_outer or any(
            globals_named(project, name, each) for each in project.cells_sharing_globals(path)
        ):
            return None
        uses = [
            each
            for each in self.unnamed(path)
            if code.scope_of(each.node) is function and _is_in_body(project, each.node)
        ]
        gpus = {self._gpu(each) or "" for each in uses}
        if len(uses) < 2 or len(gpus) > 1:
            return None
        [gpu] = gpus
        edits = own_variable.from_choice(project, function, uses, gpu)
        return (gpu, Named(name, edits)) if edits else None

    def _needs_global(self, path: str) -> bool:
        """Whether some use has no name in scope, and no parameter that could be filled in."""
        project = self.project
        return any(
            not isinstance(function := project.code.scope_of(each.node), ast.FunctionDef)
            or start_of(each.node) < start_of(function.body[0])
            or not own_variable.from_ignored_parameter(project, function, [each])
            for each in uses_in(project, path)
            if each.kind in PLACING and not self._in_scope(each)
        )

    def _find_in_scope(self, use: Use) -> Named | None:
        project, call, seen, gpu = self.project, call_of(self.project, use), self.seen(use), self._gpu(use)
        code, settings = project.code, list(settings_for(project, call, gpu or "", seen))
        if self.only_proved:
            settings = [
                each for each in settings if self._is_always(gpu, code.stand_in(each.text, call), use.node)
            ]
        shown = names_at(project, use.node, gpu, only_proved=self.only_proved) if gpu is not None else []
        nearby = [
            Named(each.text, origins=_origins(project, each.text, call))
            if each.is_setting
            else Named(each.text, follows_tensor=True)
            for each in shown
        ]
        function = code.scope_of(call)
        if isinstance(function, ast.FunctionDef) and function.name == "forward":
            given = (each.arg for each in function.args.args if each.arg in seen.tensors)
            inputs = (each for each in given if _is_still_the_argument(project, each, call))
            nearby += [Named(codemods.devices.of_tensor(each), follows_tensor=True) for each in inputs]
        if settings and (settings[0].is_local or not nearby):
            return Named(settings[0].text, origins=settings[0].origins)
        return next(iter(nearby), None)

    def _is_always(self, wanted: str | None, setting: ast.AST, at: ast.AST) -> bool:
        gpu = every_run.gpu_of(self.project, setting)
        if gpu is None or wanted is None:
            return False
        return self.are_one_gpu(gpu, wanted, at) and every_run.is_set(self.project, setting)

    def _is_one_value(self, uses: list[Use], first: ast.AST) -> bool:
        """Whether the uses give one index in every run, which `first`, the statement of one, always needs."""
        project, devices = self.project, [each.device for each in uses if each.device]
        attributes = (each for each in ast.walk(devices[0]) if isinstance(each, ast.Attribute))
        calls = (each for each in ast.walk(devices[0]) if isinstance(each, ast.Call))
        return (
            len(set(map(ast.unparse, devices))) == 1
            and every_run.kinds_of(project, devices[0]).isdisjoint(("None", "unknown"))
            and not any(writers(project.code, each) for each in attributes)
            and all(project.called(each) == "torch.device" or spelled(each) for each in calls)
            and statement_of(project.code, uses[0].node) is first
        )

    def _own_global(self, path: str) -> Named:
        project, uses = self.project, self.unnamed(path)
        home = project.code.path_of(uses[0].node) if uses else path
        # In a notebook it goes with the imports.
        cells = project.cells_sharing_globals(path)
        earlier = (each for each in cells[: cells.index(home)] if project.workspace.parsed(each))
        home = next((each for each in earlier if "import torch" in project.workspace.text_of(each)), home)
        home = path if self._is_file_by_file else home
        source, name = project.workspace.parsed(home), self.free_name(path)
        assert source is not None
        first = [
            project.syntax(each.node, cst.CSTNode) for each in uses if project.code.path_of(each.node) == home
        ]
        gpu = default_device.gpu_code(source, self.gpu_of_file(path))
        edits = default_device.define_globally(
            source, name, gpu, fallback_for(project, path), next(iter(first), None)
        )
        return Named(name, placed(home, edits))

    def _local(self, use: Use, gpu: str) -> Named | None:
        """A variable for a GPU that is worked out, where a function or a script names it more than once."""
        project, code, path = self.project, self.project.code, self.project.code.path_of(use.node)
        scope = code.scope_of(use.node)
        alike = [
            each
            for each in uses_in(project, path)
            if code.scope_of(each.node) is scope
            and (each.kind == "move" or only_names_device(project, each.node))
            and self._gpu(each) == gpu
        ]
        first = alike[0] if alike else use
        if (
            len(alike) < 2
            or isinstance(scope, ast.Lambda)
            or code.class_of(first.node) is not code.class_of(scope)
        ):
            return None
        statement = next(each for each in code.ancestors(first.node) if code.parent(each) is scope)
        assert first.device is not None
        parts = [
            each
            for one in alike
            if one.device
            for each in ast.walk(one.device)
            if isinstance(each, ast.Name | ast.Attribute)
        ]
        changes = (each for part in parts for each in writers(code, part) if code.scope_of(each) is scope)
        is_settled = all(start_of(each) < start_of(statement) for each in changes)
        if (
            not is_settled
            or any(conditions_of(project.code, first.node))
            or not isinstance(statement, ast.stmt)
            or (self.only_proved and not self._is_one_value(alike, statement))
        ):
            return None
        taken = {
            last_name(each) for each in ast.walk(scope) if isinstance(each, ast.Name | ast.arg | ast.alias)
        }
        if self.unnamed(path):
            taken.add(own_variable.NAME if path in self.spelled_out else self.free_name(path))
        name, source = (
            next(each for each in default_device.NAMES if each not in taken),
            project.source(use.node),
        )
        node = project.expression(first.device)
        edits = default_device.define_before(
            source,
            source.statement(project.syntax(statement, cst.CSTNode)),
            name,
            node if codemods.syntax.callee(node) == "device" else source.code(node),
            fallback_for(project, path),
        )
        return Named(name, placed(path, edits))


def call_of(project: Project, use: Use) -> ast.AST:
    """The call that places something, of which the use may be only an argument or the callee."""
    if use.kind == "move":
        return use.node
    around = list(project.code.ancestors(use.node))[1:3]
    return next((each for each in around if isinstance(each, ast.Call)), use.node)


def _is_in_body(project: Project, node: ast.AST) -> bool:
    """Of its function, and not among the defaults or in a class that the function makes."""
    code, function = project.code, project.code.scope_of(node)
    assert isinstance(function, ast.FunctionDef)
    return start_of(node) >= start_of(function.body[0]) and code.class_of(node) is code.class_of(function)


def _is_defined_above(project: Project, named: Named, at: ast.AST) -> bool:
    own = (each for each in named.edits if each.path == project.code.path_of(at))
    return all(project.source(at).line_of(each.start) <= start_of(at)[0] for each in own)


def _origins(project: Project, setting: str, at: ast.AST) -> tuple[ast.AST, ...]:
    return tuple(each.origin for each in evaluate(project, project.code.stand_in(setting, at)).found)


def _assigns(project: Project, name: str, path: str) -> bool:
    """Whether the file binds each variable of that name itself, and no `import *` then binds it again."""
    code, tree = project.code, project.code.tree(path)
    reads = (
        [each for each in code.named(name, ast.Name, tree) if isinstance(each.ctx, ast.Load)] if tree else []
    )
    stars = [start_of(each) for each in code.named("*", ast.alias, tree)] if tree else []
    if any(start_of(each) < star for each in globals_named(project, name, path, hops=0) for star in stars):
        return False
    return all(any(code.path_of(each) == path for each in writers(code, read)) for read in reads)


def _is_local(project: Project, name: str, at: ast.AST) -> bool:
    """To a function around `at`, or to a class whose body runs it, as it does a method's defaults."""
    code, bound, is_in_function = project.code, list[ast.AST](), False
    for child, around in itertools.pairwise(code.ancestors(at)):
        if isinstance(around, Function):
            bound += [each for each in ast.walk(around) if each is not around]
            is_in_function |= isinstance(child, ast.stmt) or child is around.body
        elif isinstance(around, ast.ClassDef) and not is_in_function:
            bound += [
                each
                for each in ast.walk(around)
                if hasattr(each, "lineno") and code.scope_of(each) is code.scope_of(around)
            ]
    return any(
        name in (getattr(each, "name", None), getattr(each, "asname", None))
        or (isinstance(each, ast.arg) and each.arg == name)
        or (isinstance(each, ast.Name) and each.id == name and isinstance(each.ctx, ast.Store))
        for each in bound
    )


def _is_still_the_argument(project: Project, name: str, call: ast.AST) -> bool:
    read = project.code.stand_in(name, call)
    assert isinstance(read, ast.Name)
    # A function that moves its argument, if only further down, expects callers that have not.
    moves = (
        each
        for method in ("cuda", "to", "type")
        for each in project.code.named(method, ast.Call, project.code.scope_of(call))
    )
    is_moved = any(
        root_name(each.func) == name or (each is call and name in map(last_name, ast.walk(each.func)))
        for each in moves
    )
    return not is_moved and all(isinstance(each, ast.arg) for each in writers(project.code, read))
