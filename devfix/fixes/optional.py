"""A variable that may be None is moved only when it is not."""

import libcst as cst

from devfix.analysis.values.kinds import values_of
from devfix.analysis.workspace import Site
from devfix.diagnosis.symptoms import Symptom


def spared_none(
    symptom: Symptom, site: Site, statement: cst.CSTNode, name: str, *, is_after: bool = False
) -> frozenset[str]:
    """What a new move of `name`, above or below the statement, has to spare: None, or nothing."""
    code = symptom.code
    at = code.node_for(site, statement)
    values = values_of(code, code.stand_in(name, at, is_after=is_after)).found if at else []
    return frozenset(each.kind for each in values if each.kind == "None")
