"""Whether a fix leaves the same mismatch for another caller, on a path that did not run."""

import ast
from collections.abc import Sequence

from devfix.analysis import vocabulary
from devfix.analysis.code import last_name
from devfix.analysis.values.kinds import values_of
from devfix.analysis.variables import statement_of
from devfix.diagnosis.device_values import trails
from devfix.diagnosis.spelling import written
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.effects import Effect


def leaves_other_caller(symptom: Symptom, effects: Sequence[Effect]) -> bool:
    """Whether the fix is upstream of the failing function, which another caller also feeds wrongly."""
    if any(_only_converts(symptom, each) or _overrules_guess(symptom, each) for each in effects):
        return True
    if symptom.evidence.trace.is_lifted:
        return False  # A library's function is fed by its users, whose tensors are not its to move.
    site, spelled = symptom.site(), written(symptom, symptom.operand)
    if site is None or spelled is None or all(each.site.shares_scope(site) for each in effects):
        return False
    code, node = symptom.code, symptom.code.node_for(site, spelled.node)
    misplaced = "cpu" if symptom.operand.device == "cpu" else "placed" if symptom.target == "cpu" else None
    values = values_of(code, node).found if node else []
    copied = (code.node_for(each.site, each.node) for each in effects if each.how == "copied")
    served = {value.node for each in copied if each for value in values_of(code, each).found}
    unseen = (each for each in values if each.is_off_path and not code.was_seen(each.node))
    return any(
        each.kind == misplaced and each.node not in served and _may_meet_gpu(symptom, each.node)
        for each in unseen
    )


def _only_converts(symptom: Symptom, effect: Effect) -> bool:
    """Under `if isinstance(x, np.ndarray): x = ...`, a fix misses the callers who give a tensor."""
    code, node = symptom.code, symptom.code.node_for(effect.site, effect.node)
    statement = statement_of(code, node) if node and effect.device != "cpu" else None
    match statement, statement and code.parent(statement):
        case ast.Assign([ast.Name(name)]), ast.If(
            ast.Call(ast.Name("isinstance"), [ast.Name(tested), _]), _, []
        ):
            return name == tested
    return False


def _overrules_guess(symptom: Symptom, effect: Effect) -> bool:
    """To name the device at one call leaves a function that could know it to guess for the next."""
    call = symptom.code.node_for(effect.site, effect.node)
    return any(
        any(each.call is call for each in trail.left_out) and naming.for_guess(symptom, trail)
        for trail in trails(symptom)
    )


def _may_meet_gpu(symptom: Symptom, made: ast.AST) -> bool:
    """Away from the files of the failing call, code that names no device does all its work on the CPU."""
    code = symptom.code
    if any(frame.span.path == code.path_of(made) for frame in symptom.mismatch.frames):
        return True
    calls = (each for each in ast.walk(code.scope_of(made)) if isinstance(each, ast.Call))
    return any(last_name(each) == "cuda" or vocabulary.device_given(each) for each in calls)
