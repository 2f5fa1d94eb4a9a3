"""The source says where the value belongs, and the edit would keep it elsewhere."""

import ast
import re

from devfix.analysis import vocabulary
from devfix.analysis.code import last_name
from devfix.analysis.modules import module_moves
from devfix.analysis.values.kinds import values_of
from devfix.analysis.variables import statement_of
from devfix.safety.moved_value import Hazards, MovedValue

_STAYS_ON_HOST = re.compile(
    r"(?i)(GPU|device) memory|\bVRAM\b|offload|too (big|large)|(host|CPU) (memory|RAM)|(not|n't) fit"
    r"|\b(keep|kept)\b.*\b(on the (host|CPU)|on CPU|off the GPU)|(host|CPU)\b.*\b(on purpose|deliberately)"
)
_SEEDING = ("manual_seed", "fork_rng", "set_rng_state", "get_rng_state")


def hazards(moved: MovedValue) -> Hazards:
    code, effect, node = moved.code, moved.effect, moved.node
    if effect.device == "cpu" or moved.value is None:
        return
    is_global = effect.is_rebinding and isinstance(code.parent(statement_of(code, node)), ast.Module)
    is_stored = effect.how == "copied" and any(
        each.kind == "store" and each.occurrence.is_alias for each in moved.usages
    )
    if effect.how == "buffer" or is_global or is_stored:
        for value in values_of(code, moved.value).found:
            if value.kind == "cpu" and isinstance(value.node, ast.Call) and _asks_for_cpu(value.node):
                yield value.node, f"this keeps {moved.label} on the CPU on purpose"
    is_factory = (
        isinstance(node, ast.Call) and last_name(node) in vocabulary.FACTORIES and _asks_for_cpu(node)
    )
    if is_factory and isinstance(code.parent(node), ast.Assign):
        yield node, "this makes the tensor on the CPU on purpose"
    given = vocabulary.device_given(node) if isinstance(node, ast.Call) else None
    if given and not isinstance(given, ast.Constant) and isinstance(moved.device, ast.Constant):
        yield node, f"`{ast.unparse(given)}` decides the device here, and a literal would overrule it"
    if effect.how in ("made", "buffer", "module") or is_global or is_stored:
        yield from _said_to_stay(moved)
    if effect.how == "module":
        yield from _module_hazards(moved)
    if (
        effect.how == "made"
        and "rand" in last_name(node)
        and not isinstance(scope := code.scope_of(node), ast.Module)
    ):
        for name in _SEEDING if last_name(scope) != "main" else ():
            for call in code.named(name, ast.Call, scope):
                yield call, "this fixes the numbers that the CPU draws, and a GPU would draw others"


def _said_to_stay(moved: MovedValue) -> Hazards:
    """A comment on the line that makes the value, or just above it, can be the only sign of the intent."""
    code = moved.code
    made = (
        [
            each.node
            for each in values_of(code, moved.value).found
            if each.kind == "cpu" and not each.is_off_path
        ]
        if moved.value
        else []
    )
    for node in (moved.node, *made):
        statement = statement_of(code, node)
        if _STAYS_ON_HOST.search(code.comments_on(statement)):
            yield statement, f"the comment here says that {moved.label} is meant to stay on the CPU"


def _module_hazards(moved: MovedValue) -> Hazards:
    code, node = moved.code, moved.node
    statement = statement_of(code, node)
    names = {moved.effect.name, *map(ast.unparse, getattr(statement, "targets", ()))}
    if isinstance(node, ast.Call) and _asks_for_cpu(node):
        yield node, "this keeps the module on the CPU on purpose"
    for move in module_moves(code):
        assert isinstance(move.func, ast.Attribute)
        is_same = code.contains(move, node) or last_name(move.func.value) in {
            each.rpartition(".")[2] for each in names
        }
        if is_same and _asks_for_cpu(move) and not code.may_not_have_run(move):
            yield move, "this keeps the module on the CPU on purpose"
    call = code.parent(node)
    if isinstance(call, ast.Call) and call.func is node and moved.symptom.operand.requires_grad:
        yield call, "the module would be moved in the middle of its work, and stay there for its other users"


def _asks_for_cpu(call: ast.Call) -> bool:
    is_load = last_name(call) == "load"
    return not is_load and (last_name(call) == "cpu" or vocabulary.says_cpu(vocabulary.device_given(call)))
