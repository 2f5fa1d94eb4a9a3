"""Executes statements."""

import ast
from collections.abc import Callable
from typing import Protocol

from devfix.analysis.code import last_name
from devfix.safety.symbolic.constants import as_switch
from devfix.safety.symbolic.containers import Container
from devfix.safety.symbolic.edited import EditedStatements
from devfix.safety.symbolic.expressions import Evaluator, operator_name
from devfix.safety.symbolic.frames import Frame, Loop, Scope
from devfix.safety.symbolic.functions import Definition, Function
from devfix.safety.symbolic.libraries import Imported
from devfix.safety.symbolic.logic import FALSE, TRUE, Condition
from devfix.safety.symbolic.objects import Class
from devfix.safety.symbolic.operations import in_place
from devfix.safety.symbolic.run import Arguments, Run, Source, Value, either, exists, just
from devfix.safety.symbolic.things import Thing

_CATCH_DEVICE_ERRORS = (
    "BaseException",
    "Exception",
    "RuntimeError",
    "TypeError",
    "AttributeError",
    "AssertionError",
)
_SWALLOWING = ("suppress", "raises", "assertRaises", "assertRaisesRegex")


class Program(Protocol):
    """What a statement needs to know beyond its own file."""

    functions: list[Function]
    entered: set[ast.AST]

    def import_into(self, frame: Frame, statement: ast.Import | ast.ImportFrom) -> None: ...

    def is_finding(self, handler: Source) -> bool:
        """Whether the error that is being fixed was raised under this `try` or `with`."""


class Executor(Evaluator):
    def __init__(self, run: Run, frame: Frame, program: Program) -> None:
        super().__init__(run, frame)
        self._program = program

    def block(self, statements: list[ast.stmt]) -> None:
        for each in statements:
            if self.run.here:
                self._statement(each)

    def _statement(self, node: ast.stmt) -> None:
        run, frame = self._at(node), self.frame
        match node:
            case ast.Expr(value):
                self.value(value)
            case ast.Assign(targets, value):
                found = self._stored(self.value(value), node)
                for target in targets:
                    self.assign(target, found)
            case ast.AnnAssign(target, value=value) if value:
                self.assign(target, self._stored(self.value(value), node))
            case ast.AugAssign(target, operator, value):
                operands = self.value(target), self.value(value)
                self.assign(target, in_place(self._at(node), operator_name(operator), *operands))
            case ast.Return(value):
                found = self.value(value)
                frame.result = either(run.here, found, frame.result) if frame.result else found
                frame.returned, run.here = frame.returned | run.here, FALSE
            case ast.If(test, body, orelse):
                self._branch(self.condition(test), body, orelse)
            case ast.For() | ast.AsyncFor() | ast.While():
                self._loop(node)
            case ast.Break():
                frame.loops[-1].broken, run.here = frame.loops[-1].broken | run.here, FALSE
            case ast.Continue():
                frame.loops[-1].continued, run.here = frame.loops[-1].continued | run.here, FALSE
            case ast.With(items, body) | ast.AsyncWith(items, body):
                self._with(node, items, body)
            case ast.Try() | ast.TryStar():
                self._try(node)
            case ast.Assert(test):
                holds = self.condition(test, decides=False)
                if any(
                    getattr(each, "attr", "") in ("device", "is_cuda", "is_cpu") for each in ast.walk(test)
                ):
                    self._at(node).fail("this assertion would fail", ~holds)
                else:
                    self._at(node).require(holds, "this assertion may fail")
            case ast.Raise():
                self._raise(node)
            case ast.Match():
                self._match(node)
            case ast.FunctionDef() | ast.AsyncFunctionDef():
                frame.scope.assign(run, node.name, self._decorated(node, self.function(node)))
            case ast.ClassDef():
                frame.scope.assign(run, node.name, self._decorated(node, just(self._class(node))))
            case ast.Import() | ast.ImportFrom():
                self._program.import_into(frame, node)
            case ast.Global(names):
                frame.scope.declared |= dict.fromkeys(names, frame.scope.outermost)
            case ast.Nonlocal(names) if outer := frame.scope.outer:
                frame.scope.declared |= {each: outer.owner_of(each) for each in names}
            case EditedStatements():
                self.share(node.shared)
                if node.defines:
                    is_taken = exists(frame.scope.read(run, node.defines)).old
                    run.doubt(is_taken, f"`{node.defines}` already stands for something")
                self._branch(run.patched, node.new, node.old)

    def _stored(self, value: Value, node: ast.stmt) -> Value:
        if self.frame.scope.outer:
            return value
        for each in value:
            if isinstance(each, Container):
                each.is_global = True
        return as_switch(self.run, value, node)

    def _branch(self, condition: Condition, then: list[ast.stmt], otherwise: list[ast.stmt]) -> None:
        with self.run.under(condition):
            self.block(then)
        with self.run.under(~condition):
            self.block(otherwise)

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While) -> None:
        """Two passes stand for any number: the second sees what the first has left."""
        run, loop = self.run, Loop()

        def one_pass(item: Value | None = None) -> None:
            if item and not isinstance(node, ast.While):
                self.assign(node.target, item)
            self.frame.loops.append(loop)
            self.block(node.body)
            self.frame.loops.pop()
            run.here, loop.continued = run.here | loop.continued, FALSE

        if isinstance(node, ast.While):
            for _ in range(2):
                with run.under(self.condition(node.test)):
                    one_pass()
        else:
            self.for_each(self.value(node.iter), one_pass)
        self.block(node.orelse)
        run.here |= loop.broken

    def _with(self, node: ast.stmt, items: list[ast.withitem], body: list[ast.stmt]) -> None:
        if not items:
            self.block(body)
            return

        def inside(value: Value) -> None:
            if items[0].optional_vars:
                self.assign(items[0].optional_vars, value)
            self._with(node, items[1:], body)

        manager = self.value(items[0].context_expr)
        if last_name(items[0].context_expr) in _SWALLOWING:
            before = self.run.here
            with self.run.under(self.run.logic.fresh()):
                self._handled(node, lambda: inside(manager))
            self.run.here = before
        elif all(isinstance(each, Thing | Imported) for each in manager):
            inside(manager)
        else:
            self.run.each(manager, lambda atom: atom.around(self.run, inside))

    def _handled(self, node: ast.stmt, body: Callable[[], None]) -> None:
        handler = Source(self.frame.path, node)
        is_counted = not self._program.is_finding(handler)
        self.run.handlers += [handler] * is_counted
        body()
        if is_counted:
            self.run.handlers.pop()

    def _try(self, node: ast.Try | ast.TryStar) -> None:
        """An exception may come before the body, or after all of it."""
        run, before = self.run, self.run.here
        raises = run.logic.fresh() if node.handlers else FALSE
        outer, run.raised = run.raised, FALSE if node.handlers else run.raised
        with run.under(~(raises & run.logic.fresh())):
            if any(map(_swallows_device_errors, node.handlers)):
                self._handled(node, lambda: self.block(node.body))
            else:
                self.block(node.body)
        if node.handlers:
            raised, run.raised = run.raised or FALSE, outer
            run.here, raises = run.here | raised, raises | raised
        with run.under(~raises):
            self.block(node.orelse)
        for handler in node.handlers:
            is_taken = TRUE if handler is node.handlers[-1] else run.logic.fresh()
            with run.under(raises & is_taken):
                self.frame.scope.assign(run, handler.name or "", run.unknown("plain"))
                self.block(handler.body)
            raises &= ~is_taken
        going_on, run.here = run.here, before if node.finalbody else run.here
        self.block(node.finalbody)
        run.here &= going_on

    def _raise(self, node: ast.Raise) -> None:
        run = self.run
        if run.raised is not None:
            run.raised |= run.here
        elif last_name(node.exc) not in ("SystemExit", "StopIteration", "SkipTest"):
            run.fail("this would raise")
        run.here = FALSE

    def _match(self, node: ast.Match) -> None:
        run, subject, is_left = self.run, self.value(node.subject), TRUE
        for case in node.cases:
            captures = [name for each in ast.walk(case.pattern) if (name := getattr(each, "name", None))]
            is_taken = TRUE if isinstance(case.pattern, ast.MatchAs) and not case.guard else run.logic.fresh()
            with run.under(is_left & is_taken):
                for name in captures:
                    run.escape(subject)
                    self.frame.scope.assign(run, name, run.unknown())
                self.block(case.body)
            is_left &= ~is_taken

    def function(self, node: Definition) -> Value:
        declared = node.args
        in_order = [each.arg for each in (*declared.posonlyargs, *declared.args)]
        defaults = [
            *zip(reversed(in_order), reversed(declared.defaults), strict=False),
            *zip((each.arg for each in declared.kwonlyargs), declared.kw_defaults, strict=True),
        ]
        values = {name: self.value(default) for name, default in defaults if default}
        owner = self.frame.method_of[1] if self.frame.method_of else None
        is_in_class = isinstance(owner, Class) and owner.members is self.frame.scope.variables
        closure = self.frame.scope.outer if is_in_class and self.frame.scope.outer else self.frame.scope
        made = Function(
            node,
            self.frame.path,
            closure,
            values,
            self._execute,
            owner if isinstance(owner, Class) and is_in_class else None,
        )
        self._program.functions.append(made)
        return just(made)

    def _execute(self, node: Definition, frame: Frame) -> None:
        self._program.entered.add(node)
        body = [ast.copy_location(ast.Return(node.body), node)] if isinstance(node, ast.Lambda) else node.body
        Executor(self.run, frame, self._program).block(list(body))

    def _class(self, node: ast.ClassDef) -> Class:
        bases = [atom for each in node.bases for atom in list(self.value(each))[:1]]
        declared = [last_name(each.target) for each in node.body if isinstance(each, ast.AnnAssign)]
        made = Class(bases, declared=declared)
        frame = Frame(self.frame.path, Scope(self.frame.scope, self.run.here, made.members), ({}, made))
        Executor(self.run, frame, self._program).block(node.body)
        return made

    def _decorated(self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef, made: Value) -> Value:
        for each in reversed(node.decorator_list):
            decorator = self.value(each)
            if decorator == just(Imported("contextlib.contextmanager")):
                for function in made:
                    if isinstance(function, Function):
                        function.is_context = True
                continue
            # A library's decorator may register what it gets. It is taken to leave direct calls as they are.
            result = self._at(each).call(decorator, Arguments([made]))
            made = made if any(isinstance(atom, Thing) for atom in result) else result
        return made


def _swallows_device_errors(handler: ast.ExceptHandler) -> bool:
    caught = [last_name(each) for each in ast.walk(handler.type)] if handler.type else ["BaseException"]
    return any(each in _CATCH_DEVICE_ERRORS for each in caught) and not (
        isinstance(handler.body[-1], ast.Raise)
        and len(handler.body) <= 2
        and not isinstance(handler.body[0], ast.If)
    )
