"""A module is asked for a `.device` that it does not have.

`nn.Module` has none, and `DataParallel` and DDP hide that of the module inside them. The fix works with the
wrapper and without it, since a program often wraps only where there are several GPUs.
"""

import ast
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.calls import KEEPS_MODULE
from devfix.analysis.code import Code, last_name
from devfix.analysis.values.steps import sources_of
from devfix.analysis.variables import writers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
ERRORS = ("wrapper",)
EXAMPLE = """
model = nn.DataParallel(nn.Linear(4, 2).cuda())
-model(torch.ones(6, 4).to(model.device))
+model(torch.ones(6, 4).to(next(model.parameters()).device))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    name, is_inside = symptom.mismatch.op, "inside" in symptom.error.facts
    message = f"the wrapper hides the module's `{name}`" if is_inside else f"this module has no `{name}`"
    for site, read in list(symptom.nodes())[:1]:
        if isinstance(read, ast.Attribute) and read.attr == name:
            for text in _spellings(symptom, site, read):
                yield Proposal(
                    message, Rewrite(site, f"Read `{text}`", _everywhere(symptom, site, read, text))
                )
    choice = (
        f"Read `{name}` from `.module`." if is_inside else "Read the device from a parameter or an input."
    )
    yield Proposal(message, choices=(choice,))


def _spellings(symptom: Symptom, site: Site, read: ast.Attribute) -> Iterator[str]:
    assert isinstance(site.node, cst.Attribute)
    code, facts, module = symptom.code, symptom.error.facts, site.source.code(site.node.value)
    if "inside" in facts and _is_always_wrapped(code, read.value):
        yield f"{module}.module.{read.attr}"
    elif "like-parameters" in facts or ("inside" not in facts and read.attr == "device"):
        # Code that sets it later, or only at times, means another device than that of the weights.
        if module == "self" and writers(code, read):
            return
        if weight := naming.own_weight(code, site, read, module) if module == "self" else "":
            yield codemods.devices.of_tensor(weight)
        yield codemods.devices.of_module(module)
    if "inside" in facts:
        yield site.source.quoted(f'getattr({module}, "module", {module}).{read.attr}', site.node)


def _is_always_wrapped(code: Code, module: ast.AST, hops: int = 3) -> bool:
    match module:
        case ast.Call(ast.Attribute(inner, name)) if name in KEEPS_MODULE:
            return _is_always_wrapped(code, inner, hops)
        case ast.Call() if last_name(module).endswith(("DataParallel", "DDP")):
            return True
    is_given = isinstance(module, ast.Name) and any(
        isinstance(each, ast.arg) for each in writers(code, module)
    )
    sources = [] if is_given or not hops else sources_of(code, module).found
    return bool(sources) and all(_is_always_wrapped(code, each, hops - 1) for each in sources)


def _everywhere(symptom: Symptom, site: Site, read: ast.Attribute, text: str) -> list[codemods.Edit]:
    """The function's other reads of the same module would fail next."""
    code, edits = symptom.code, []
    for other in code.named(read.attr, ast.Attribute, code.scope_of(read)):
        is_alike = ast.dump(other) == ast.dump(read) and code.scope_of(other) is code.scope_of(read)
        if is_alike and _binders(code, other) == _binders(code, read):
            place = symptom.evidence.site_for(code, other)
            edits += (
                codemods.splice.replace(site.source, place.node, site.source.quoted(text, place.node))
                if place
                else []
            )
    return edits


def _binders(code: Code, read: ast.Attribute) -> object:
    return writers(code, read.value) if isinstance(read.value, ast.Name) else ()
