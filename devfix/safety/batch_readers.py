"""The batches stay on the CPU, and code that did not run still expects them on the GPU."""

import ast
import re
from collections.abc import Iterator, Sequence

from devfix.analysis import vocabulary
from devfix.analysis.code import Code, last_name
from devfix.analysis.loaders import takers
from devfix.analysis.reach import Occurrence, Usage, usages
from devfix.analysis.variables import readers, statement_of
from devfix.safety.moved_value import Hazards, MovedValue

_MOVES = re.compile(r"^(to|cuda)$|device|move")
_TAKES = "this takes batches too, and does not move them"
_USES = "this uses the data too, and does not move it"


def hazards(moved: MovedValue) -> Hazards:
    code = moved.code
    for taker in takers(code, moved.node):
        yield from _never_moves(code, taker)
        for reads in _parts(code, taker):
            # A use that ran shows up in verification, and the part is then moved for all of them.
            uses = _combined(code, reads)
            if uses and all(_is_unchecked(code, each) for each in uses) and _got_past(code, taker):
                yield uses[0].node, _USES
    for loop in _loops_by_name(moved):
        yield from _never_moves(code, loop)
    for use in _combined(code, [moved.node]):
        is_outside = not (
            vocabulary.is_in_dataset(code, use.node) or code.contains(use.node, moved.node)
        ) and not vocabulary.runs_in_loader(code, use.node)
        if is_outside and _is_unchecked(code, use):
            yield use.node, _USES


def _never_moves(code: Code, taker: ast.AST) -> Hazards:
    whole = taker if isinstance(taker, ast.For) else statement_of(code, taker)
    if code.was_seen(whole) or not (isinstance(taker, ast.For) or code.may_not_have_run(whole)):
        return
    reads = (read for part in _parts(code, taker) for read in part)
    if not any(map(_has_move, (whole, *(statement_of(code, each) for each in reads)))):
        yield whole, _TAKES


def _has_move(statement: ast.AST) -> bool:
    return any(_MOVES.search(last_name(each)) for each in ast.walk(statement) if isinstance(each, ast.Call))


def _parts(code: Code, taker: ast.AST) -> Iterator[Sequence[ast.AST]]:
    """For each variable that gets a part of the batch, where it is read."""
    match taker, code.parent(taker):
        case (
            ast.For(ast.Tuple([_, target]), ast.Call(ast.Name("enumerate")))
            | ast.comprehension(ast.Tuple([_, target]), ast.Call(ast.Name("enumerate")))
            | ast.For(target)
            | ast.comprehension(target),
            _,
        ) | (_, ast.Assign([target])):
            stores = (each for each in ast.walk(target) if isinstance(each, ast.Name | ast.Attribute))
            yield from (readers(code, each) for each in stores if isinstance(each.ctx, ast.Store))
        case _:
            yield [taker]


def _combined(code: Code, reads: Sequence[ast.AST]) -> list[Usage]:
    """Where the value meets another before it is moved."""
    occurrences = (Occurrence(each, is_off_path=code.may_not_have_run(each)) for each in reads)
    return [
        each
        for each in usages(code, occurrences)
        if not all(isinstance(other, ast.Constant) for other in each.other_operands)
        and not _MOVES.search(last_name(each.node))
    ]


def _is_unchecked(code: Code, use: Usage) -> bool:
    # A line that only calls the project's code leaves no mark, so its block decides.
    return use.occurrence.is_off_path or code.may_not_have_run(use.node)


def _got_past(code: Code, taker: ast.AST) -> bool:
    """False for the loop at which the program ended, whose body verification will run."""
    return not (isinstance(taker, ast.For) and code.was_seen(taker)) or any(map(code.was_seen, taker.body))


def _loops_by_name(moved: MovedValue) -> Iterator[ast.AST]:
    """A function that nothing in the project calls may be meant for these batches too."""
    code = moved.code
    paths = dict.fromkeys(code.path_of(each) for each in (moved.node, *code.named("DataLoader", ast.Call)))
    paths |= dict.fromkeys(frame.span.path for frame in moved.symptom.mismatch.frames)
    for node in (each for path in paths if (tree := code.tree(path)) for each in ast.walk(tree)):
        if isinstance(node, ast.For | ast.comprehension) and not vocabulary.runs_in_loader(code, node):
            names = (last_name(each).lower() for each in ast.walk(node.iter))
            if any(re.search(r"loader|dataset|batches|(^|_)d[ls]$", each) for each in names):
                yield node
