"""The files of one run on paper, and the code that others may call."""

import ast
import functools
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass

from devfix.analysis.imports import Imports, module_of
from devfix.safety.symbolic import operators
from devfix.safety.symbolic.constants import literal
from devfix.safety.symbolic.containers import Container
from devfix.safety.symbolic.frames import Frame, Scope
from devfix.safety.symbolic.functions import Function
from devfix.safety.symbolic.libraries import Imported
from devfix.safety.symbolic.loaders import Loader
from devfix.safety.symbolic.logic import FALSE, TRUE, Condition, OverBudgetError
from devfix.safety.symbolic.objects import Instance
from devfix.safety.symbolic.run import Atom, Run, Source, Value, either, exists, just, of_class, without
from devfix.safety.symbolic.statements import Executor
from devfix.safety.symbolic.things import Thing, new_thing


@dataclass(frozen=True)
class Files:
    imports: Imports
    tree_of: Callable[[str], ast.Module | None]
    is_finding: Callable[[Source], bool]
    followed: Collection[str] | None = None
    """If given, the project's other files count as libraries of which nothing is known."""


class Program:
    def __init__(self, files: Files, path: str, budget: int) -> None:
        self.run = Run(budget, new_thing, Source(path, ast.Pass(lineno=1)))
        self.functions: list[Function] = []
        self.entered: set[ast.AST] = set()
        self.is_finding = files.is_finding
        self._files = files
        self._scopes: dict[str, Scope] = {}
        self._loaded: dict[str, Condition] = {}
        self._done: set[Atom] = set()
        self._path = path
        self.scope = Scope()

    def start(self) -> None:
        self.scope = self.load(self._path, may_be_main=True)
        # Other code may also use what it defines, even if its own run fails or ends early.
        self.run.here = TRUE
        operators.read(self.run, list(self.scope.variables.values()))

    def load(self, path: str, *, may_be_main: bool = False) -> Scope:
        run, cells = self.run, self._files.imports.cells_sharing_globals(path)
        scope, loaded = self._scopes.setdefault(cells[0], Scope()), self._loaded.get(cells[0], FALSE)
        with run.under(~loaded):
            if run.here:
                self._loaded[cells[0]] = loaded | run.here
                is_main = run.logic.fresh() if may_be_main else FALSE
                scope.assign(run, "__name__", either(is_main, literal("__main__"), literal(path)))
                for cell in cells:
                    if (tree := self._files.tree_of(cell)) is None:
                        raise OverBudgetError
                    Executor(run, Frame(cell, scope), self).block(tree.body)
        return scope

    def import_into(self, frame: Frame, statement: ast.Import | ast.ImportFrom) -> None:
        run, scope = self.run, frame.scope
        for alias in statement.names:
            if isinstance(statement, ast.Import):
                whole = self.module(alias.name, frame.path)
                package = alias.name.partition(".")[0]
                top = (
                    _ProjectModule(self, package, frame.path)
                    if isinstance(whole, _ProjectModule)
                    else Imported(package)
                )
                scope.assign(run, alias.asname or package, just(whole if alias.asname else top))
                continue
            name = module_of(statement)
            source = self.module(name, frame.path)
            if not isinstance(source, _ProjectModule) and self.file_of(_joined(name, alias.name), frame.path):
                source = _ProjectModule(self, name, frame.path)
            if alias.name != "*":
                scope.assign(run, alias.asname or alias.name, source.attribute(run, alias.name))
            elif isinstance(source, _ProjectModule):
                scope.has_star_import |= source.scope.has_star_import
                for each, value in list(source.scope.variables.items()):
                    if not each.startswith("_"):
                        scope.assign(run, each, value)
            else:
                scope.has_star_import = True

    def file_of(self, module: str, importer: str) -> str:
        path, followed = self._files.imports.file_of(module, importer), self._files.followed
        return path if followed is None or path in followed else ""

    def module(self, name: str, importer: str) -> Atom:
        if not (path := self.file_of(name, importer)):
            is_own = bool(self._files.imports.file_of(name, importer))
            return Imported(f"project.{name}" if is_own or name.startswith(".") else name)
        parent = name.rpartition(".")[0]
        if parent.strip(".") and (package := self.file_of(parent, importer)):
            self.load(package)
        self.load(path)
        return _ProjectModule(self, name, importer)

    def call_from_outside(self, functions: Iterable[Function]) -> None:
        """With any arguments. A method gets the instances that there are, or else a new one."""
        run = self.run
        run.forget_device_errors()
        for function in functions:
            if function.node in self.entered:
                continue
            self._offer_to(function)
            owner, name = function.owner, getattr(function.node, "name", "")
            if owner is None:
                run.escape(just(function))
                continue
            kinds = dict.fromkeys(
                each.owner for each in self.functions if each.owner and owner in each.owner.lineage
            )
            instances = [each for kind in kinds for each in run.once(kind, list[Instance])]
            for instance in instances[:2]:
                with run.under(instance.born & run.logic.fresh()):
                    run.escape(instance.member(run, name))
            if not instances:
                run.escape(just(owner))
                self.finish()

    def _offer_to(self, function: Function) -> None:
        """Its arguments may be the project's own objects, whose attributes or batches it then gets."""
        run, given = self.run, {each.arg for each in function.node.args.args[bool(function.owner) :]}
        classes = dict.fromkeys(each.owner for each in self.functions if each.owner)
        for node in ast.walk(function.node):
            match node:
                case ast.Attribute(ast.Name(variable), name) if variable in given:
                    instances = (each for kind in classes for each in run.once(kind, list[Instance]))
                    run.escape(*(of_class(each.own(run, name), Thing) for each in instances))
                case ast.For(iter=items) | ast.comprehension(iter=items):
                    if any(getattr(each, "id", "") in given for each in ast.walk(items)):
                        run.escape(*map(just, run.once(Loader, list[Loader])))

    def finish_for_anyone(self) -> None:
        """Unknown code may also call the functions that assign globals, and read what those hold."""
        for each in list(self.functions):
            if _assigns_globals(each.node):
                self.run.escape(just(each))
        self.finish()
        self.run.escape(*(of_class(each, Thing | Container) for each in list(self.scope.variables.values())))

    def finish(self) -> None:
        """Does what unknown code may still do with all that has escaped."""
        run = self.run
        run.is_finishing = True
        while pending := [each for each in run.later if each not in self._done]:
            for atom in pending:
                self._done.add(atom)
                with run.under(run.logic.fresh()):
                    run.later[atom]()


@functools.lru_cache(maxsize=4096)
def _assigns_globals(function: ast.AST) -> bool:
    return any(isinstance(node, ast.Global) for node in ast.walk(function))


@dataclass(frozen=True)
class _ProjectModule(Atom):
    program: Program
    name: str
    importer: str

    @property
    def scope(self) -> Scope:
        path = self.program.file_of(self.name, self.importer)
        return self.program.load(path) if path else Scope()

    def attribute(self, run: Run, name: str) -> Value:
        own = self.scope.variables.get(name, {})
        if not run.here & ~exists(own):
            return own
        inner = _joined(self.name, name)
        is_module = self.program.file_of(inner, self.importer) or not self.program.file_of(
            self.name, self.importer
        )
        return either(
            exists(own),
            own,
            just(_ProjectModule(self.program, inner, self.importer))
            if is_module
            else super().attribute(run, name),
        )

    def set_attribute(self, run: Run, name: str, value: Value) -> None:
        self.scope.assign(run, name, value)

    def escape(self, run: Run) -> None:
        run.escape(*(without(each, _ProjectModule) for each in self.scope.variables.values()))


def _joined(module: str, name: str) -> str:
    return module + name if module.endswith(".") else f"{module}.{name}"
