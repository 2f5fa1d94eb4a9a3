"""The places, from the failing call outwards, where the source handles a misplaced operand."""

import ast
import functools
from dataclasses import dataclass

import libcst as cst

from devfix.analysis.code import last_name
from devfix.analysis.parsed_file import Definition
from devfix.analysis.values.kinds import values_of
from devfix.analysis.variables import writers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.common.device_names import is_gpu
from devfix.diagnosis.spelling import Written, variable, written
from devfix.diagnosis.symptoms import Symptom, is_direct

syntax = codemods.syntax


@dataclass(frozen=True)
class Use:
    symptom: Symptom
    depth: int
    site: Site
    written: Written

    @functools.cached_property
    def variable(self) -> str:
        return "" if self.written.container else variable(self.site, self.written.node, self.symptom.operand)

    @functools.cached_property
    def definition(self) -> Definition | None:
        """That of the variable."""
        return self.site.source.definition(self.variable, self.site.node)


@functools.lru_cache(maxsize=4096)
def uses(symptom: Symptom) -> list[Use]:
    """Each frame that handles the operand. An input that was never moved is best moved by the outermost."""
    spelled = ((depth, site, written(symptom, symptom.operand, depth)) for depth, site in symptom.sites())
    found = [Use(symptom, depth, site, each) for depth, site, each in spelled if each]
    if (is_module_input(symptom) or any(map(enters_stage, found))) and not symptom.mismatch.in_replica:
        found.sort(key=lambda use: -use.depth if calls_placed_module(use) else 0)
    return found


def is_module_input(symptom: Symptom) -> bool:
    has_weights = any(
        each.holders and each.holders[0].link in ("parameter", "buffer") for each in symptom.staying_operands
    )
    return has_weights and not symptom.operand.holders and not is_direct(symptom.mismatch)


def calls_placed_module(use: Use) -> bool:
    called = use.site.bindings.get(syntax.path_text(use.site.call.func)) if use.site.call else None
    return called is not None and called.kind == "module" and called.device == use.symptom.target


def enters_stage(use: Use) -> bool:
    """Whether a tensor on one GPU is handed here to a module that is wholly on another."""
    operand = use.symptom.operand
    return is_gpu(operand.device) and not operand.holders and calls_placed_module(use)


def calls_that_did_not_run(use: Use) -> list[cst.Call]:
    """Where another branch gives the same variable to the same callee, and so has the same mismatch."""
    source, call, code = use.site.source, use.site.call, use.symptom.code
    if call is None or not use.variable.isidentifier() or not syntax.path_text(call.func):
        return []

    def values_at(each: cst.Call) -> list[object]:
        reads = (
            node for arg in each.args for text, node in syntax.paths_in(source, arg) if text == use.variable
        )
        read = next((code.node_for(use.site, node) for node in reads), None)
        return [*writers(code, read)] if isinstance(read, ast.Name) else []

    scope, callee = source.scope_of(call), syntax.path_text(call.func)
    alike = (
        each
        for each in source.search(scope, cst.Call, mentioning=f"{callee} {use.variable}")
        if each is not call and syntax.path_text(each.func) == callee
    )
    return [
        each
        for each in alike
        if source.scope_of(each) is scope
        and (node := code.node_for(use.site, each))
        and not code.was_seen(node)
        and values_at(each) == values_at(call) != []
    ]


def is_rebound_since(use: Use, defined: Definition) -> bool:
    """Whether a loop or a branch may give the variable another value between `defined` and the use."""
    source = use.site.source
    own = defined.node.target if isinstance(defined.node, cst.For) else defined.node
    start = source.span(own)[0 if isinstance(own, cst.BaseCompoundStatement) else 1]
    end = source.span(source.statement(use.site.node))[0]
    return source.is_assigned(use.variable, source.scope_of(use.site.node), (start, end))


def is_used_whole(use: Use) -> bool:
    """Not so for `data[i]`: moving `data` to get at one piece could fill the GPU."""
    reads = syntax.uses_of(use.site.source, use.variable, use.written.node)
    are_pieces = [isinstance(use.site.source.parent(node), cst.Subscript) for node in reads]
    return not (are_pieces and all(are_pieces)) or use.symptom.operand.device != "cpu"


def is_tuple(use: Use) -> bool:
    """Whether the collection that holds the operand is a tuple, as an LSTM's state is."""
    code, node = use.symptom.code, use.symptom.code.node_for(use.site, use.written.node)
    if node is None or isinstance(code.parent(node), ast.Starred):
        return False
    made = [each.node for each in values_of(code, node).found if each.kind == "list"]
    if not made:
        op, text = use.symptom.mismatch.op, syntax.path_text(use.written.node)
        takes_either = not use.depth and is_direct(use.symptom.mismatch) and op in ("cat", "concat", "stack")
        return op in ("lstm", "lstm_cell") or (
            not takes_either and use.symptom.evidence.held_tuple(use.site, text)
        )
    return all(isinstance(each, ast.Tuple) or last_name(each) == "tuple" for each in made)


def where_collected(use: Use) -> list[cst.BaseExpression]:
    """What is appended to the list that `use` reads."""
    node, source = use.written.node, use.site.source
    while isinstance(node, cst.Subscript) and isinstance(node.slice[0].slice, cst.Slice):
        node = node.value
    text = syntax.path_text(node)
    owner = source.enclosing(node, cst.ClassDef) if text.startswith("self.") else source.scope_of(node)
    return [
        call.args[0].value
        for call in source.search(owner or node, cst.Call, mentioning=f"{text}.append")
        if text and syntax.path_text(call.func) == f"{text}.append" and len(call.args) == 1
    ]


def when_moved(site: Site, value: cst.BaseExpression) -> cst.BaseExpression:
    """The transfer of the value, or of its variable where that is next read. With none, the value itself."""
    source, assignment = site.source, site.source.parent(value)
    name = syntax.path_text(assignment.targets[0].target) if isinstance(assignment, cst.Assign) else ""
    mentions = syntax.uses_of(source, name, source.scope_of(value)) if name else ()
    reads = (
        each
        for each in sorted(mentions, key=source.span)
        if source.span(each) > source.span(value) and not isinstance(source.parent(each), cst.AssignTarget)
    )
    read = next(reads, value)
    moved = syntax.end_of_chain(source, read, frozenset({"to", "cuda"}))
    return value if moved is read else moved
