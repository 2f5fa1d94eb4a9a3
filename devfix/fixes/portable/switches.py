"""Finds the settings that choose the GPU by default, so that its code runs even where there is none."""

import ast
import functools
from collections.abc import Callable, Iterator, Sequence

from devfix.analysis.calls import callees
from devfix.analysis.code import last_name
from devfix.analysis.cuda.availability import (
    ends_program,
    explicit_calls,
    gpu_tests_of,
    implies_gpu,
    is_behind_gpu_test,
    is_tried,
)
from devfix.analysis.cuda.literals import is_device_argument
from devfix.analysis.cuda.uses import Use, candidates_in, uses_in
from devfix.analysis.device_strings import index_of, spelled
from devfix.analysis.narrowing import conditions_of
from devfix.analysis.options import declares_option
from devfix.analysis.programs import Project
from devfix.analysis.vocabulary import device_given
from devfix.common.device_names import GPU
from devfix.fixes.portable.config_files import ConfigFiles
from devfix.fixes.portable.defaults import Defaults

Condition = tuple[ast.expr, bool]
"""A test, and the outcome at which it lets the code run."""


class Switches:
    """`can_rewrite` tells whether a use would get its rewrite. Only the files at `paths` get any."""

    def __init__(
        self, project: Project, files: ConfigFiles, paths: Sequence[str], can_rewrite: Callable[[Use], bool]
    ) -> None:
        self._project, self._paths, self._can_rewrite = project, paths, can_rewrite
        literals = (
            each for path in project.files for each in uses_in(project, path) if each.kind == "literal"
        )
        self._rewritten: dict[ast.AST, object] = {each.node: "cpu" for each in literals}
        self._defaults = functools.partial(Defaults, project, files, self._rewritten)

    def uses(self, candidates: Sequence[Use]) -> list[Use]:
        """In this order, since each step counts on the rewrites of those before."""
        return [*self._devices(), *self._switches(candidates), *self._checks()]

    def _devices(self) -> Iterator[Use]:
        """The GPUs that only their way to a call shows to be devices."""
        project = self._project
        for given in filter(self._is_given_as_device, self._nodes()):
            defaults = self._defaults()
            values = defaults.values(given)
            gpus = [each for each in values if _names_gpu(each.value, each in defaults.read_from)]
            if not gpus or (defaults.has_asked and gpus != values) or is_behind_gpu_test(project, given):
                continue
            for each in gpus:
                at = each.origin
                if at in self._rewritten or is_behind_gpu_test(project, at) or not self._is_own(at):
                    continue
                if place := defaults.read_from.get(each):
                    self._rewritten[at] = "cpu"
                    yield Use("need", at, name=f"{place} sets this to a GPU, and nothing checks for one")
                elif isinstance(at, ast.Constant) and not self._is_in_candidate(at):
                    self._rewritten[at] = "cpu"
                    yield Use("literal", at, at)

    def _switches(self, candidates: Sequence[Use]) -> Iterator[Use]:
        for use in candidates:
            for condition in self._passed_by(use.node) or ():
                if not self._is_passed(condition):
                    continue
                flags = [each for each in self._flags_behind(*condition) if self._is_own(each.node)]
                flags = list(filter(self._can_rewrite, flags))
                changed = {each.node: each.name == "False" for each in flags}
                self._rewritten |= changed
                yield from flags
                if self._is_passed(condition) and self._is_own(condition[0]):
                    self._rewritten[condition[0]] = not condition[1]
                    yield Use("switch", condition[0], name=str(condition[1]))

    def _checks(self) -> Iterator[Use]:
        """Those that end the program for lack of a GPU, or because a switch is now off."""
        project = self._project
        for node in self._nodes():
            if not isinstance(node, ast.If | ast.Assert) or (ending := self._ends_at(node)) is None:
                continue
            defaults = self._defaults()
            if defaults.outcomes(node.test) != {ending} or not defaults.has_asked:
                continue
            is_known = any(each.node is node for each in uses_in(project, project.code.path_of(node)))
            is_skipped = any(
                defaults.outcomes(test) == {not truth} for test, truth in conditions_of(project.code, node)
            )
            if not is_known and not is_skipped and self._passed_by(node) is not None:
                yield Use("need", node, name="with the default settings and no GPU, this ends the program")

    def _ends_at(self, check: ast.If | ast.Assert) -> bool | None:
        """The outcome of its test at which the program ends, if there is one."""
        if isinstance(check, ast.Assert):
            return False
        sides = ((True, check.body), (False, check.orelse))
        return next((truth for truth, block in sides if block and ends_program(self._project, block)), None)

    def _passed_by(self, node: ast.AST, hops: int = 2) -> list[Condition] | None:
        """The outermost test for a GPU on each way to `node` that is open with none. None if no way is."""
        project = self._project
        truths = dict(conditions_of(project.code, node))
        own = [(each, truths[each]) for each in gpu_tests_of(project, node)]
        if is_tried(project, node) or not all(map(self._is_passed, own)):
            return None
        if last_name(project.code.scope_of(node)) == "cuda":
            return None
        ways = [self._passed_by(each, hops - 1) for each in explicit_calls(project, node)] if hops else []
        if ways and all(each is None for each in ways):
            return None
        return own[-1:] or ([] if [] in ways else [condition for each in ways for condition in each or ()])

    def _is_passed(self, condition: Condition) -> bool:
        """What the source does not tell is taken to be set with care."""
        (test, truth), defaults = condition, self._defaults()
        if isinstance(test, ast.BoolOp) and test not in self._rewritten:
            needs = all if isinstance(test.op, ast.And) == truth else any
            return needs(self._is_passed((each, truth)) for each in self._about_gpu(test, truth))
        outcomes = defaults.outcomes(test)
        return truth in outcomes and not (defaults.has_asked and (not truth) in outcomes)

    def _flags_behind(self, test: ast.AST, truth: bool, hops: int = 3) -> Iterator[Use]:
        """The booleans that give the test its outcome: in the source, or implied by an option's action."""
        if isinstance(test, ast.BoolOp):
            for each in self._about_gpu(test, truth):
                yield from self._flags_behind(each, truth, hops)
            return
        if isinstance(test, ast.UnaryOp) and isinstance(test.op, ast.Not):
            yield from self._flags_behind(test.operand, not truth, hops - 1) if hops else ()
            return
        for value, origin in self._defaults().values(test):
            if value is not truth or origin in self._rewritten:
                continue
            if getattr(origin, "value", None) is truth or declares_option(origin):
                yield Use("flag", origin, name=str(truth))
            elif isinstance(origin, ast.UnaryOp):
                yield from self._flags_behind(origin, truth, hops)

    def _about_gpu(self, test: ast.BoolOp, truth: bool) -> list[ast.expr]:
        return [each for each in test.values if implies_gpu(self._project, each, truth)]

    def _nodes(self) -> Iterator[ast.AST]:
        return (each for path in self._paths for each in self._project.nodes(path))

    def _is_own(self, node: ast.AST) -> bool:
        return self._project.code.path_of(node) in self._paths

    def _is_in_candidate(self, node: ast.AST) -> bool:
        code = self._project.code
        return any(
            code.contains(each.node, node) for each in candidates_in(self._project, code.path_of(node))
        )

    def _is_given_as_device(self, node: ast.AST) -> bool:
        """To torch or to a library. A function of the project's may yet check it."""
        project, parent = self._project, self._project.code.parent(node)
        if not isinstance(node, ast.Name | ast.Attribute | ast.Subscript | ast.Call) or spelled(node):
            return False
        if isinstance(parent, ast.keyword) and parent.arg in ("device", "accelerator"):
            call = project.code.parent(parent)
            is_imported = (
                isinstance(call, ast.Call) and project.called(call) and not callees(project.code, call)
            )
            if is_imported:
                return True
        return is_device_argument(project, node) and (
            not isinstance(parent, ast.Call) or last_name(parent) != "to" or device_given(parent) is node
        )


def _names_gpu(value: object, is_from_file: bool) -> bool:
    is_index = is_from_file and type(value) is int and value >= 0
    return is_index or value in ("gpu", GPU) or index_of(value) is not None
