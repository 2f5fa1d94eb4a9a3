"""Moves a tensor where, and as, the program already moves the ones that travel with it."""

from collections.abc import Iterator

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.batches import sibling_moves
from devfix.diagnosis.symptoms import Symptom
from devfix.diagnosis.uses import Use, calls_placed_module, is_used_whole, uses
from devfix.fixes import naming
from devfix.fixes.batch_moves import imitation
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Rewrite

splice, syntax = codemods.splice, codemods.syntax


def beside_other_moves(symptom: Symptom) -> Iterator[Rewrite]:
    """Tries each caller in turn, and stops at one that writes to the operand or uses only a slice of it."""
    for use in sorted(uses(symptom), key=lambda each: each.depth):
        source, node = use.site.source, use.written.node
        is_written = source.is_written_in_place(use.variable, source.scope_of(node))
        if use.written.container or is_written:
            return
        if use.depth and isinstance(node, cst.Name):
            yield from _beside_argument(use, node)
        if use.variable.isidentifier() and not symptom.operand.requires_grad and is_used_whole(use):
            for sibling in sibling_moves(symptom) if symptom.operand.device == "cpu" else ():
                yield from _below_statement(use, sibling)
        if not is_used_whole(use):
            return


def _beside_argument(use: Use, node: cst.Name) -> Iterator[Rewrite]:
    """For `mask` in `stage(h.to(device), mask)`."""
    source, call = use.site.source, use.site.call
    if call is None or not calls_placed_module(use):
        return
    moves = (arg.value for arg in call.args if syntax.callee(arg.value) == "to")
    named = (syntax.device_argument(source, move) for move in moves if isinstance(move, cst.Call))
    habits = [syntax.path_text(each) for each in named if each]
    for device in naming.at_use(use.symptom, use.depth, node, habits)[:1]:
        if device.text in habits:
            title = f"Move `{node.value}` to `{device.text}`, like the argument beside it"
            yield Rewrite(
                use.site,
                title,
                codemods.transfer.send(source, node, device.text),
                [Effect("copied", use.site, node, device.text)],
            )


def _below_statement(use: Use, sibling: Site) -> Iterator[Rewrite]:
    """For `graph` in `model(x, graph)`, after `x = x.cuda()`."""
    source, name = sibling.source, use.variable
    if not sibling.shares_scope(use.site):
        return
    line, assignment = splice.own_line(source, sibling.node), source.parent(sibling.node)
    moved, suffix = syntax.path_text(syntax.receiver(sibling.call) or sibling.node), imitation(sibling)[1]
    if not (line and suffix and isinstance(assignment, cst.Assign)):
        return
    travels_along = moved == syntax.path_text(assignment.targets[0].target) and moved in syntax.read_by(
        source, use.site.node
    )
    defined = source.definition(name, line)
    if travels_along and defined and defined == use.definition:
        edits = codemods.statements.rebind_after(source, line, name, suffix)
        yield Rewrite(
            sibling,
            f"Move `{name}` along with `{moved}`",
            edits,
            [Effect("rebound-after", sibling, line, name=name)],
        )
