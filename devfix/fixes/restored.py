"""An object that is loaded from a file remembers the device of the program that saved it."""

import ast
import itertools
import re
from collections.abc import Iterator

from devfix.analysis.code import Code, last_name
from devfix.analysis.scopes import block_of
from devfix.analysis.variables import assigned_value, is_on_self, statement_of, writers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.device_values import Trail
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.proposal import Proposal, Rewrite

_LOADS = re.compile(r"(?:^|_)(?:loads?|unpickle)(?:_|$)")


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
