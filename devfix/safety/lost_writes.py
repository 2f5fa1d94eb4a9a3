"""A copy stands in for a tensor, and one of the two is then written to."""

import ast
from collections.abc import Iterator

from devfix.analysis import vocabulary
from devfix.analysis.code import Code, last_name, start_of
from devfix.analysis.reach import Occurrence, usages
from devfix.analysis.values.steps import sources_of
from devfix.analysis.variables import readers, writers
from devfix.safety.moved_value import Hazards, MovedValue
from devfix.trace.records import SharedWrite

_HOPS = 6


def hazards(moved: MovedValue) -> Hazards:
    effect, code = moved.effect, moved.code
    if moved.value is None or not (effect.adds_copy or effect.how == "buffer"):
        return
    holders = list(_holders(code, moved.value))
    own = [each for each in moved.usages if each.kind == "write"]
    if any(_outlives(moved, each) for each in holders):
        healed = moved.symptom.evidence.trace.all(SharedWrite)
        if effect.device == "cpu" and SharedWrite(effect.site.frame.span, "array") in healed:
            yield (
                moved.node,
                f"the program writes to {moved.label} through this array, and would change only a copy",
            )
        for write in own:
            yield write.node, f"this writes to {moved.label}, and would then change only a copy"
    if effect.is_rebinding or effect.how == "buffer" or _is_kept(moved):
        starts = (
            Occurrence(read)
            for each in holders
            for binder in writers(code, each)
            for read in readers(code, binder)
        )
        reached = {each.node for each in own}
        for write in usages(code, starts):
            if write.kind == "write" and write.node not in reached and _may_follow(moved, write.node):
                yield (
                    write.node,
                    f"this changes the memory behind {moved.label}, and a copy would not follow",
                )


def _holders(code: Code, node: ast.AST, hops: int = _HOPS) -> Iterator[ast.Name | ast.Attribute]:
    """The variables and attributes that have the same memory as `node`."""
    match node:
        case ast.Call(args=[first, *_]) if last_name(node) in vocabulary.SHARING:
            yield from _holders(code, first, hops)
        case ast.Call(ast.Attribute(inner, name)) | ast.Attribute(inner, name) if name in vocabulary.VIEWS:
            yield from _holders(code, inner, hops)
        case ast.Subscript(inner):
            yield from _holders(code, inner, hops)
        case _ if hops:
            if isinstance(node, ast.Name | ast.Attribute):
                yield node
            for source in sources_of(code, node).found[:_HOPS]:
                yield from _holders(code, source, hops - 1)


def _outlives(moved: MovedValue, holder: ast.Name | ast.Attribute) -> bool:
    """Whether anything can still see the original, once the copy has taken its place."""
    if isinstance(holder, ast.Attribute):
        return True
    code = moved.code
    if holder is moved.value and moved.effect.is_rebinding:
        return any(isinstance(each, ast.arg) for each in writers(code, holder))
    reads = (read for binder in writers(code, holder) for read in readers(code, binder))
    return any(
        read is not holder
        and (code.scope_of(read) is not code.scope_of(holder) or start_of(read) > start_of(holder))
        for read in reads
    ) or any(isinstance(each, ast.For | ast.While) for each in code.ancestors(holder))


def _is_kept(moved: MovedValue) -> bool:
    """A copy that is made anew for each use always has the latest values."""
    parent = next(each for each in moved.code.ancestors(moved.node) if isinstance(each, ast.stmt))
    is_assigned = isinstance(parent, ast.Assign | ast.AnnAssign | ast.Return) and not moved.ran_on_gpu(
        parent.value or parent
    )
    return (is_assigned and moved.effect.device != "cpu") or any(
        each.kind == "store" and each.occurrence.is_alias for each in moved.usages
    )


def _may_follow(moved: MovedValue, write: ast.AST) -> bool:
    """Whether the write can come while the copy is in use."""
    code, node = moved.code, moved.node
    if code.scope_of(write) is code.scope_of(node):
        return start_of(write) > start_of(node)
    is_stored = any(each.kind == "store" and each.occurrence.is_alias for each in moved.usages)
    is_lasting = is_stored or moved.effect.how == "buffer" or isinstance(code.scope_of(node), ast.Module)
    return is_lasting and last_name(code.scope_of(write)) != "__init__"
