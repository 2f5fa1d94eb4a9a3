"""A buffer does more than move: it is cast with its module, broadcast by DDP, and must be a tensor."""

import ast
import re

from devfix.analysis.code import Code, last_name, start_of
from devfix.analysis.modules import module_casts
from devfix.analysis.values.kinds import values_of
from devfix.analysis.values.steps import sources_of
from devfix.analysis.variables import writers
from devfix.safety.moved_value import Hazards, MovedValue

_PER_PROCESS = re.compile(r"(?i).*(rank|shard|pid|worker|rand|seed).*")


def hazards(moved: MovedValue) -> Hazards:
    code, node = moved.code, moved.node
    if moved.effect.how != "buffer" or not isinstance(node, ast.Attribute) or moved.value is None:
        return
    dtype = moved.symptom.operand.dtype
    for cast in module_casts(code) if "float" in dtype or "complex" in dtype else ():
        if (last_name(cast), dtype) not in (("float", "torch.float32"), ("double", "torch.float64")):
            yield cast, f"this would cast {moved.label} too"
    stores = writers(code, node)
    for store in stores:
        for value in values_of(code, getattr(code.parent(store), "value", store)).found:
            if value.kind in ("number", "list", "array") and not isinstance(
                code.parent(store), ast.AugAssign
            ):
                yield store, f"this may set {moved.label} to what is no tensor, which a buffer refuses"
        if (
            store is not node
            and last_name(code.scope_of(store)) == "__init__"
            and _runs_first(code, store, node)
        ):
            yield store, f"{moved.label} is set here first, and a buffer cannot take an attribute's name"
    changes = any(last_name(code.scope_of(each)) != "__init__" for each in stores) or any(
        each.kind == "write" and last_name(code.scope_of(each.node)) != "__init__" for each in moved.usages
    )
    if changes or _differs_by_process(code, moved.value):
        for wrapper in (*code.named("DistributedDataParallel", ast.Call), *code.named("DDP", ast.Call)):
            if "broadcast_buffers=False" not in ast.unparse(wrapper):
                yield wrapper, f"this would overwrite each rank's {moved.label} with that of rank 0"
    for loop in (*code.named("buffers", ast.Call), *code.named("named_buffers", ast.Call)):
        if not code.was_seen(loop) or changes:
            yield loop, f"this would then include {moved.label}"


def _runs_first(code: Code, store: ast.AST, node: ast.AST) -> bool:
    statement = code.parent(store)
    block = code.parent(statement) if statement else None
    if (
        isinstance(block, ast.If)
        and statement in block.body
        and not any(code.contains(each, node) for each in block.body)
    ):
        return False  # `node` is in the `else`, or after the `if`.
    return block is not None and code.contains(block, node) and start_of(store) < start_of(node)


def _differs_by_process(code: Code, value: ast.AST, hops: int = 3) -> bool:
    """A table that is built from constants is the same on every rank."""
    for part in ast.walk(value):
        if _PER_PROCESS.fullmatch(last_name(part)):
            return True
        if hops and any(_differs_by_process(code, each, hops - 1) for each in sources_of(code, part).found):
            return True
    return False
