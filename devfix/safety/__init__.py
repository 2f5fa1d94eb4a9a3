"""Argues from the source that an edit does nothing wherever the original worked.

Each file looks for one way in which it could. A hazard counts only where the project's source shows it.
"""

from collections.abc import Sequence

from devfix.diagnosis.symptoms import Symptom
from devfix.findings.model import Step
from devfix.fixes.effects import Effect
from devfix.safety import (
    batch_readers,
    buffers,
    device_settings,
    layout,
    lost_writes,
    not_tensors,
    other_users,
    tables,
)
from devfix.safety.moved_value import MovedValue

_CHECKS = (not_tensors, lost_writes, buffers, layout, tables, device_settings, other_users)


def first_hazard(symptom: Symptom, effects: Sequence[Effect]) -> Step | None:
    code = symptom.code
    for effect in effects:
        if node := code.node_for(effect.site, effect.node):
            moved = MovedValue(symptom, effect, code, node)
            checks = (batch_readers,) if effect.how == "left-on-host" else _CHECKS
            for at, risk in (found for check in checks for found in check.hazards(moved)):
                return Step(code.location(at), risk)
    return None
