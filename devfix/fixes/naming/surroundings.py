"""Which of the expressions that a trace saw in scope can name a device at an edit."""

import re
from functools import cached_property, lru_cache

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.trace.records import Binding

syntax = codemods.syntax


def root_of(expression: str) -> str:
    return re.split(r"[.\[]", expression)[0]


class Surroundings:
    """The code around `at`, where an edit is to go. `site` is where the scope was seen."""

    def __init__(self, site: Site, at: cst.CSTNode) -> None:
        self.site, self.at, self.source = site, at, site.source
        self.scope = site.source.scope_of(at)
        self.is_top_level = isinstance(self.scope, cst.Module)

    def is_read_in_scope(self, expression: str) -> bool:
        return _is_read(self.source, expression, self.scope)

    @cached_property
    def read_in_statement(self) -> set[str]:
        """Empty if the edit is a new statement."""
        if isinstance(self.at, codemods.Statement):
            return set()
        statement = self.source.enclosing(self.at, cst.BaseSmallStatement) or self.at
        return syntax.read_by(
            self.source, statement.value if isinstance(statement, cst.Assign) else statement
        )

    def is_passed_as_device(self, expression: str, inside: type[cst.CSTNode] = cst.Module) -> bool:
        """Anywhere in the file, or in any of its functions or classes."""
        return _is_passed_as_device(self.source, expression, inside)

    @cached_property
    def uses_stored_device(self) -> bool:
        """Whether the scope reads an attribute of `self` that the file passes as a device."""
        paths = (text for text, _ in syntax.paths_in(self.source, self.scope, mentioning="self"))
        return any(self.is_passed_as_device(each) for each in paths if each.startswith("self."))

    def is_parameter(self, name: str) -> bool:
        if self.is_top_level and not self.source.enclosing(self.at, cst.Lambda):
            return False
        found = self.source.definition(name, self.at)
        return found is not None and isinstance(found.node, cst.Param)

    def can_use(self, binding: Binding, *, is_staying: bool) -> bool:
        """`is_staying`: it names an operand that is already on the right device."""
        name = root_of(binding.expression)
        if binding.kind == "tensor" and self._starts_as_number(name):
            return False
        if self._picks_one_of_many(binding.expression):
            return False
        if binding.expression in self.read_in_statement:
            has_condition = any(self.source.walk(self.source.statement(self.at), cst.IfExp))
            return not self._belongs_to_another_clause(name) and not (
                has_condition and self._may_be_none(name)
            )
        if (binding.kind != "device" and self._may_be_none(name)) or self._is_rebound_before_site(name):
            return False
        if binding.is_global and not self.is_top_level:
            return self._may_use_global(binding, name)
        is_from_earlier_cell = self.site.shares_globals and not self._is_assigned_here(name)
        is_lasting = binding.kind != "tensor" or is_staying
        return self.source.is_bound(name, self.at) or (is_from_earlier_cell and is_lasting)

    def _picks_one_of_many(self, expression: str) -> bool:
        """A key that the function never writes may be there, or stand for the others, only in this run."""
        for item in re.finditer(r"\[[^\]]*\]", expression):
            if not self.is_read_in_scope(expression[: item.end()]):
                lookups = self.source.walk(self.source.statement(self.at), cst.Subscript)
                is_looked_up = any(
                    syntax.path_text(each.value) == expression[: item.start()] for each in lookups
                )
                if is_looked_up or item[0] != "[0]":
                    return True
        return False

    def _may_use_global(self, binding: Binding, name: str) -> bool:
        """A function is not made to depend on a global object, only on a global setting."""
        if self._is_assigned_here(name):
            return False
        if self.is_read_in_scope(name):
            return True
        parts = (each for each in self.site.bindings.values() if root_of(each.expression) == name)
        is_defined = (
            self.source.is_bound(name, self.at)
            or self.site.shares_globals
            or self.is_passed_as_device(binding.expression, cst.FunctionDef)
        )
        return is_defined and all(each.kind in ("device", "index") for each in parts)

    def _is_assigned_here(self, name: str) -> bool:
        return self.source.is_assigned(name, self.scope)

    def _is_rebound_before_site(self, name: str) -> bool:
        span = self.source.span
        start, end = span(self.at)[0], span(self.source.statement(self.site.node))[0]
        return self.source.is_assigned(name, self.scope, (start, end))

    def _belongs_to_another_clause(self, name: str) -> bool:
        """A comprehension's variable means nothing outside it."""
        clauses = self.source.walk(self.source.statement(self.at), cst.CompFor)
        is_clause_variable = any(name in syntax.read_by(self.source, clause.target) for clause in clauses)
        return is_clause_variable and self.source.definition(name, self.at) is None

    def _starts_as_number(self, name: str) -> bool:
        """After `total = 0`, `total.device` fails until a tensor has been added."""
        found = self.source.definition(name, self.at)
        return found is not None and isinstance(found.value, cst.BaseNumber)

    def _may_be_none(self, name: str) -> bool:
        found = self.source.definition(name, self.at)
        declared = None if found is None else found.node if isinstance(found.node, cst.Param) else found.value
        if not isinstance(declared, cst.Param | cst.Name | cst.IfExp):
            return False
        words = {each.value for each in self.source.walk(declared, cst.Name)}
        is_tested = any(
            f"{name} is not None" in self.source.code(each.test)
            for each in self.source.ancestors(self.at)
            if isinstance(each, cst.If) and self.source.contains(each.body, self.at)
        )
        return bool(words & {"None", "Optional"}) and not is_tested


@lru_cache(maxsize=4096)
def _is_read(source: codemods.ParsedSource, expression: str, scope: cst.CSTNode) -> bool:
    return any(syntax.uses_of(source, expression, scope))


@lru_cache(maxsize=4096)
def _is_passed_as_device(source: codemods.ParsedSource, expression: str, inside: type[cst.CSTNode]) -> bool:
    # The word `device` is all over a model's file, but seldom as a whole argument.
    sought = re.compile(rf"(?<![\w.]){expression}\s*[,)#\\]") if expression.isidentifier() else expression
    owners = source.search(source.module, inside, mentioning="class" if inside is cst.ClassDef else sought)
    calls = (call for owner in owners for call in source.search(owner, cst.Call, mentioning=sought))
    named = filter(None, (syntax.device_argument(source, call) for call in calls))
    return any(syntax.path_text(each) == expression for each in named)
