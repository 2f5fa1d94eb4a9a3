"""Adds the line that a block of moves forgot, in the block's style and under its condition."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import libcst as cst

from devfix.analysis.helpers import only_moves, passed_over
from devfix.analysis.reach import Occurrence, usages
from devfix.analysis.variables import readers_from
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.batches import is_host_data
from devfix.diagnosis.symptoms import Symptom, is_direct
from devfix.diagnosis.uses import uses
from devfix.fixes.batch_moves import imitation
from devfix.fixes.effects import Effect
from devfix.fixes.move_helpers import outside_helper
from devfix.fixes.optional import spared_none
from devfix.fixes.proposal import Rewrite
from devfix.trace.records import Binding, Frame, Placement

syntax = codemods.syntax


@dataclass(frozen=True)
class _Move:
    """A statement such as `x = x.cuda()`, `x = move_to(x, device)` or `model.to(device)`."""

    site: Site
    line: cst.SimpleStatementLine
    name: str
    suffix: str
    is_module: bool
    argument: cst.BaseExpression | None = None
    """The moved variable, where a helper of the project is called with it. There is then no suffix."""
    spares: frozenset[str] = frozenset()
    """The kinds of value that the helper leaves as they are."""

    def applied_to(self, name: str) -> str:
        if self.argument and self.site.call:
            return codemods.statements.called_on(self.site.source, self.site.call, self.argument, name)
        return name + self.suffix


def tensor_into_block(symptom: Symptom) -> Iterator[Rewrite]:
    def has_operand(frame: Frame) -> bool:
        return any(_holds_operand(symptom, each) for each in _known_in(symptom, frame).values())

    for block in _blocks(symptom, has_operand) if symptom.operand.device == "cpu" else ():
        for name in _forgotten(symptom, block[-1]):
            if moves := _bound_with(block, name):
                yield _like(symptom, _move_to_follow(moves, name), name)
            # A data set is moved whole only along with the rest of it.
            elif not is_host_data(symptom) and _is_block(symptom, block):
                yield _like(symptom, ([each for each in block if not each.is_module] or block)[-1], name)


def _like(symptom: Symptom, move: _Move, name: str) -> Rewrite:
    untested = spared_none(symptom, move.site, move.line, name, is_after=True) - move.spares
    moved = move.applied_to(name)
    value = codemods.statements.unless_none(name, moved) if untested else moved
    edits = codemods.statements.assign_after(move.site.source, move.line, name, value)
    effect = Effect("rebound-after", move.site, move.line, name=name)
    return Rewrite(move.site, f"Move `{name}` along with `{move.name}`", edits, [effect])


def module_into_block(symptom: Symptom, made: Site, name: str) -> Iterator[Rewrite]:
    for block in _blocks(symptom, lambda frame: frame.span.path == made.path) if name else ():
        move = ([each for each in block if each.is_module] or block)[-1]
        source = move.site.source
        if (
            move.suffix
            and move.site.shares_scope(made)
            and source.span(made.node) < source.span(move.line)
            and _has_condition(symptom, move)
        ):
            rebinds = isinstance(move.line.body[0], cst.Assign)
            add = codemods.statements.rebind_after if rebinds else codemods.statements.move_module_after
            effect = Effect("module", move.site, move.line, name=name)
            yield Rewrite(
                move.site,
                f"Move `{name}` along with `{move.name}`",
                add(source, move.line, name, move.suffix),
                [effect],
            )


def _blocks(symptom: Symptom, is_of_use: Callable[[Frame], bool]) -> Iterator[list[_Move]]:
    """Runs of statements that move things to the operand's target: a block, or a call of a helper."""
    moves: dict[cst.CSTNode, _Move] = {}
    for move in _moves(symptom, is_of_use):
        moves.setdefault(move.site.node, move)
    blocks: dict[object, list[_Move]] = {}
    for move in sorted(
        moves.values(), key=lambda each: (each.site.path, each.site.source.span(each.site.node))
    ):
        blocks.setdefault(move.site.source.parent(move.line), []).append(move)
    for block in blocks.values():
        if _is_block(symptom, block) or any(each.argument for each in block):
            yield block


def _is_block(symptom: Symptom, moves: list[_Move]) -> bool:
    """Several moves, or one under a condition."""
    return len({each.line for each in moves if not each.is_module}) > 1 or _has_condition(symptom, moves[0])


def _moves(symptom: Symptom, is_of_use: Callable[[Frame], bool]) -> Iterator[_Move]:
    """Parsing is slow, so only the files with a move that `is_of_use` are looked at."""
    arrivals = [
        (each, frame)
        for each in symptom.evidence.trace.placements.values()
        if each.device == symptom.target
        and (each.kind == "move" or (each.kind == "transfer" and is_direct(each)))
        for frame in (*each.frames[:1], *outside_helper(each)[:1])
    ]
    paths = {frame.span.path for _, frame in arrivals if is_of_use(frame)}
    for each, frame in arrivals:
        site = symptom.evidence.site_at(frame) if frame.span.path in paths else None
        if site and frame is each.frames[0]:
            yield from _as_move(site, is_module=each.kind == "move")
        elif site:
            yield from _as_helper_call(symptom, site, each)


def _as_move(site: Site, *, is_module: bool) -> Iterator[_Move]:
    line, suffix = codemods.splice.own_line(site.source, site.node), imitation(site)[1]
    name = syntax.path_text(syntax.receiver(site.call) or site.node)
    is_transfer = line and name and suffix and syntax.callee(site.call) in ("to", "cuda")
    if (
        line
        and is_transfer
        and (_assigns(site, line, name) or (is_module and isinstance(line.body[0], cst.Expr)))
    ):
        yield _Move(site, line, name, suffix, is_module)


def _as_helper_call(symptom: Symptom, site: Site, transfer: Placement) -> Iterator[_Move]:
    source, code, line = site.source, symptom.code, codemods.splice.own_line(site.source, site.node)
    given = [each.value for each in site.call.args] if site.call else []
    if (
        line is None
        or "\n" in source.code(site.node)
        or not all(syntax.is_repeatable(source, each) for each in given)
    ):
        return
    moved = [each for each in given if isinstance(each, cst.Name) and _assigns(site, line, each.value)]
    inner = code.node_at(transfer.frames[0].span) if len(moved) == 1 else None
    if inner and only_moves(code, inner):
        yield _Move(site, line, moved[0].value, "", False, moved[0], passed_over(code, inner))


def _assigns(site: Site, line: cst.SimpleStatementLine, name: str) -> bool:
    targets = line.body[0].targets if isinstance(line.body[0], cst.Assign) else ()
    return name in {text for each in targets for text, _ in syntax.paths_in(site.source, each)}


def _has_condition(symptom: Symptom, move: _Move) -> bool:
    """Whether the block is an `if` of its own, such as `if args.cuda:`."""
    source = move.site.source
    branch = source.parent(source.parent(move.line) or move.line)
    return isinstance(branch, cst.If) and not any(
        source.contains(branch, site.node) for _, site in symptom.sites()
    )


def _forgotten(symptom: Symptom, last: _Move) -> Iterator[str]:
    """The variables that hold the operand's data after the block, and take it to the failing call."""
    code, failing = symptom.code, symptom.site()
    block_end = code.node_for(last.site, last.line)
    call = code.node_for(failing, failing.node) if failing else None
    if block_end is None or call is None or symptom.operand.requires_grad:
        return
    # The source may not show which function an outer call reaches, and the trace does.
    handed_on = {code.node_for(use.site, use.written.node) for use in uses(symptom) if use.depth}
    for name, binding in _known_in(symptom, last.site.frame).items():
        is_bound = name in last.site.bindings or last.site.source.definition(name, last.line)
        if _holds_operand(symptom, binding) and name != last.name and is_bound:
            reads = readers_from(code, name, block_end, is_after=True)
            reached = (each.node for each in usages(code, map(Occurrence, reads)))
            if handed_on.intersection(reads) or any(code.contains(call, each) for each in reached):
                yield name


def _known_in(symptom: Symptom, frame: Frame) -> dict[str, Binding]:
    """A move is recorded when it first runs, and a variable may have been None until the call that failed."""
    function = frame.span.path, frame.function
    failing = [each for each in symptom.mismatch.frames if (each.span.path, each.function) == function]
    return {
        binding.expression: binding
        for each in (*failing[:1], frame)
        for binding in symptom.evidence.bindings(each)
    }


def _holds_operand(symptom: Symptom, binding: Binding) -> bool:
    is_source = (binding.kind, binding.device, binding.origin) == ("tensor", "cpu", symptom.operand.origin)
    return is_source and binding.expression.isidentifier() and not binding.is_global


def _bound_with(block: list[_Move], name: str) -> list[_Move]:
    """The moved variables that got their values in the same statement as `name`."""
    source, first = block[0].site.source, block[0].line
    defined = source.definition(name, first)
    others = ((each, source.definition(each.name, first)) for each in block if not each.is_module)
    return [
        each
        for each, other in others
        if defined and other and source.statement(other.node) is source.statement(defined.node)
    ]


def _move_to_follow(moves: list[_Move], name: str) -> _Move:
    """The move to follow, so that the block keeps the order in which the variables were bound."""
    source = moves[0].site.source
    defined = source.definition(name, moves[0].line)
    order = (
        [each.value for each in source.walk(source.statement(defined.node), cst.Name)] if defined else [name]
    )
    earlier = [each for each in moves if each.name in order[: order.index(name)]]
    return (earlier or moves)[-1]
