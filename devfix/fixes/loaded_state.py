"""An object loads saved state over its own tensors. The new ones go where the old ones were."""

import ast
import itertools
import re
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.code import Code, last_name
from devfix.analysis.values.kinds import values_of
from devfix.analysis.variables import assigned_value, is_on_self
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.diagnosis.uses import Use, uses
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Proposal, Rewrite

_LOADS_STATE = re.compile(r"(\w*_)?(load|restore|resume|set_\w*state)(_\w*)?")
_ATTRIBUTE = re.compile(r"self\.(\w+)(\[.*)?")


def where_loaded(symptom: Symptom) -> Iterator[Proposal]:
    code = symptom.code
    if any(each.link in ("attribute", "list", "dict") for each in symptom.operand.holders):
        return  # The old ones would not have moved with their module either.
    for use in uses(symptom):
        node = code.node_for(use.site, use.site.node)
        owner = code.class_of(node) if node else None
        for name in _attributes(use) if owner else ():
            stores = filter(is_on_self, code.named(name, ast.Attribute, owner))
            values = [value for each in stores if (value := assigned_value(code, each))]
            first = next((each for each in values if last_name(code.scope_of(each)) == "__init__"), None)
            kind = _kind_of(use, name, first) if first else ""
            for value in values if kind else ():
                if _LOADS_STATE.fullmatch(last_name(code.scope_of(value))) and code.has_run(value):
                    yield from _like_the_old(symptom, value, f"self.{name}", kind)


def _attributes(use: Use) -> list[str]:
    """Those of `self` that hold the operand, or that it is read from."""
    held_by = itertools.chain(*use.symptom.operand.names[use.depth : use.depth + 1])
    written = use.site.source.code(use.written.node)
    matches = map(_ATTRIBUTE.fullmatch, [use.variable, written, *held_by])
    return list(dict.fromkeys(each[1] for each in matches if each))


def _kind_of(use: Use, name: str, first: ast.expr) -> str:
    """`list`, `dict` or `tensor`, if the constructor's value can show where the loaded one belongs."""
    seen = use.site.bindings.get(f"self.{name}")
    match first:
        case ast.ListComp(elt=made):
            kind = "list"
        case ast.DictComp(value=made):
            kind = "dict"
        case _:
            kind, made = "tensor" if seen and seen.kind == "tensor" else "", first
    return "" if isinstance(made, ast.Constant) or _is_made_on_cpu(use.symptom.code, made) else kind


def _is_made_on_cpu(code: Code, made: ast.expr) -> bool:
    return any(each.kind == "cpu" and code.contains(made, each.node) for each in values_of(code, made).found)


def _like_the_old(symptom: Symptom, value: ast.expr, old: str, kind: str) -> Iterator[Proposal]:
    site, device = symptom.evidence.site_for(symptom.code, value), codemods.devices.of_tensor(old)
    if site is None or not isinstance(site.node, cst.BaseExpression):
        return
    if kind == "tensor":
        edits = codemods.transfer.send(site.source, site.node, device)
    else:
        edits = codemods.transfer.send_each_like(site.source, site.node, kind, old)
    effect = Effect("copied" if kind == "tensor" else "items-copied", site, site.node, device)
    yield Proposal(
        f"`{old}` is replaced by state that is on {symptom.operand.device}; {symptom.target} is needed",
        Rewrite(site, f"Move what is loaded to where `{old}` was", edits, [effect]),
    )
