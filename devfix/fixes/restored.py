"""What is loaded from a file remembers the device of the program that saved it."""

import ast
import itertools
import re
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.code import Code, last_name
from devfix.analysis.scopes import block_of
from devfix.analysis.values.kinds import values_of
from devfix.analysis.variables import assigned_value, is_on_self, statement_of, writers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.device_values import Trail
from devfix.diagnosis.symptoms import Symptom
from devfix.diagnosis.uses import uses
from devfix.fixes import naming
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Proposal, Rewrite

_LOADS = re.compile(r"(?:^|_)(?:loads?|unpickle)(?:_|$)")
_OWN_STATE = re.compile(r"self\.(\w+)(\[\d+\])?")


def after_loading(symptom: Symptom, trail: Trail) -> Iterator[Proposal]:
    """Sets the attribute where the object is loaded, which serves every tensor that it makes later."""
    if trail.stored is None or not is_on_self(trail.stored):
        return
    code = symptom.code
    for caller, owner in _owners(symptom, trail):
        stale = f"{ast.unparse(owner)}.{trail.stored.attr}"
        if not _holds(caller, stale, symptom.operand.device):
            continue
        for store in writers(code, owner):
            value = assigned_value(code, store)
            is_loaded = isinstance(value, ast.Call) and _LOADS.search(last_name(value))
            if is_loaded and code.has_run(store) and ast.unparse(store) == ast.unparse(owner):
                yield from _set_after(symptom, store, stale, caller)


def where_restored(symptom: Symptom) -> Iterator[Proposal]:
    """An object loads state over its own tensors. The new ones go where the old ones were."""
    code, operand = symptom.code, symptom.operand
    if any(each.link in ("attribute", "list", "dict") for each in operand.holders):
        return  # The old ones would not have moved with their module either.
    for use in uses(symptom):
        node = code.node_for(use.site, use.site.node)
        owner = code.class_of(node) if node else None
        names = dict.fromkeys([use.variable, *itertools.chain(*operand.names[use.depth : use.depth + 1])])
        for held in filter(None, map(_OWN_STATE.fullmatch, names)):
            stores = [
                each for each in code.named(held[1], ast.Attribute, owner) if owner and is_on_self(each)
            ]
            values = {each: value for each in stores if (value := assigned_value(code, each))}
            if _starts_on_device(code, values):
                for store, value in values.items():
                    if _LOADS.search(last_name(code.scope_of(store))) and code.has_run(store):
                        yield from _like_the_old(symptom, value, held[1], is_list=bool(held[2]))


def _starts_on_device(code: Code, values: dict[ast.Attribute, ast.expr]) -> bool:
    """Whether the constructor gives the attribute tensors, and does not just make them on the CPU."""
    first = [value for store, value in values.items() if last_name(code.scope_of(store)) == "__init__"]
    parts = [each.elt if isinstance(each, ast.ListComp) else each for each in first]
    return bool(parts) and not any(
        isinstance(each, ast.Constant | ast.List)
        or any(one.kind == "cpu" and code.contains(each, one.node) for one in values_of(code, each).found)
        for each in parts
    )


def _like_the_old(symptom: Symptom, value: ast.expr, name: str, *, is_list: bool) -> Iterator[Proposal]:
    site, old = symptom.evidence.site_for(symptom.code, value), f"self.{name}"
    if site is None or not isinstance(site.node, cst.BaseExpression):
        return
    device = codemods.devices.of_tensor(old)
    if is_list:
        edits = codemods.transfer.send_each_like(site.source, site.node, old)
    else:
        edits = codemods.transfer.send(site.source, site.node, device)
    yield Proposal(
        f"`{old}` is replaced by state that is on {symptom.operand.device}; {symptom.target} is needed",
        Rewrite(
            site,
            f"Move what is loaded to where `{old}` was",
            edits,
            [Effect("items-copied" if is_list else "copied", site, site.node, device)],
        ),
    )


def _owners(symptom: Symptom, trail: Trail) -> Iterator[tuple[Site, ast.Name | ast.Attribute]]:
    """What the code around the failure calls the object whose method made the tensor."""
    code, frames = symptom.code, trail.placement.frames
    methods = {each.function.rpartition(".")[2] for each in frames}
    for caller in filter(None, map(symptom.evidence.site_at, (*frames[1:], *symptom.mismatch.frames))):
        node = code.node_for(caller, caller.node)
        for method in sorted(methods) if node else ():
            for each in code.named(method, ast.Attribute, node and code.scope_of(node)):
                if isinstance(each.value, ast.Name | ast.Attribute):
                    yield caller, each.value


def _set_after(symptom: Symptom, store: ast.AST, stale: str, caller: Site) -> Iterator[Proposal]:
    code = symptom.code
    site = symptom.evidence.site_for(code, _last_check(code, store))
    line = codemods.splice.own_line(site.source, site.node) if site else None
    if site is None or line is None:
        return
    own = f"self.{stale.rpartition('.')[2]}"
    is_own = is_on_self(store) and _holds(caller, own, symptom.target)
    message = f"`{stale}` was saved as {symptom.operand.device}, and this program needs {symptom.target}"
    for device in [own] if is_own else [each.text for each in naming.in_function(symptom, store)]:
        edits = codemods.statements.assign_after(site.source, line, stale, device)
        yield Proposal(message, Rewrite(site, f"Set it to `{device}` once it is loaded", edits))


def _holds(site: Site, expression: str, device: str) -> bool:
    seen = site.bindings.get(expression)
    return seen is not None and (seen.kind, seen.device) == ("device", device)


def _last_check(code: Code, store: ast.AST) -> ast.AST:
    """The assertions that follow a load are to refuse a wrong file before it is used."""
    last = statement_of(code, store)
    around = code.parent(last)
    block = block_of(last, around) if around and isinstance(last, ast.stmt) else []
    for before, after in itertools.pairwise(block):
        if before is last and isinstance(after, ast.Assert):
            last = after
    return last
