"""Names the device for a function that guesses one where it is given none."""

import ast

from devfix.analysis.code import last_name
from devfix.diagnosis.device_values import Trail
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.naming.choice import DeviceName
from devfix.fixes.naming.untraced import in_function


def for_guess(symptom: Symptom, trail: Trail) -> list[DeviceName]:
    """That of its own input or model. Not if it sends that to the guess, on which callers may rely."""
    if trail.guess is None or not trail.left_out:
        return []
    function = symptom.code.scope_of(trail.guess)
    moved = {
        last_name(part)
        for call in symptom.code.named("to", ast.Call, function)
        if any(last_name(each) in map(last_name, trail.passed) for each in (*call.args, *call.keywords))
        for part in ast.walk(call.func)
        if isinstance(part, ast.Name)
    }
    names = (each for each in in_function(symptom, trail.guess, wrong=trail.passed) if each.is_tied)
    return [each for each in names if moved.isdisjoint(map(last_name, ast.walk(ast.parse(each.text))))]
