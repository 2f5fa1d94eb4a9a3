"""An embedding table that is looked up on the CPU may be kept there for its size."""

import ast

from devfix.analysis import vocabulary
from devfix.analysis.code import last_name
from devfix.analysis.variables import statement_of
from devfix.safety.moved_value import Hazards, MovedValue

_RISK = "this table is looked up on the CPU, where it may be kept for its size"


def hazards(moved: MovedValue) -> Hazards:
    code, symptom = moved.code, moved.symptom
    if symptom.mismatch.op.startswith("embedding"):
        # The lookup fails only because the fix on trial took the table or its indices to a GPU.
        span, unpatched = symptom.key.span, symptom.evidence.earlier
        if span and unpatched and unpatched.ran_only_on_host(span):
            yield code.node_at(span) or moved.node, _RISK
    elif moved.effect.how == "module" and moved.effect.device != "cpu":
        parts = ast.walk(statement_of(code, moved.node))
        yield from ((each, _RISK) for each in parts if last_name(each) in vocabulary.TABLES)
