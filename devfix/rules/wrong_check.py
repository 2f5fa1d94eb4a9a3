"""The program's own check of a device fails, although the tensor is where it should be.

A tensor's device has an index, so it equals neither `torch.device("cuda")` nor any string. And a device that
a module has stored stays as it was when the module moves. The fix changes what is compared. The check stays,
and still refuses a tensor that is elsewhere. There is no fix if it checks the module's own tensors, or if
other code would go on reading the stale device.
"""

import ast
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.code import Code, last_name
from devfix.analysis.stored_devices import reads_to_replace
from devfix.analysis.variables import is_on_self, readers, statement_of, writers
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.common.device_names import GPU, type_of
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
ERRORS = ("wrong-check",)
EXAMPLE = """
x = torch.ones(2, device="cuda")
-assert x.device == torch.device("cuda")
+assert x.device.type == "cuda"
"""
comparisons = codemods.comparisons
_TITLE = "Compare it as a tensor names its device"


def propose(symptom: Symptom) -> Iterator[Proposal]:
    wanted, found, site = symptom.operand.device, symptom.target, symptom.evidence.site_in(symptom.error.span)
    is_stale = wanted not in (found, type_of(found))
    name = f"`{site.source.code(site.node)}`" if site else "the setting"
    if is_stale:
        message = f"{name} still says {wanted}, and the module has since moved to {found}"
    else:
        message = f"the tensor is on {found} as intended, but that does not compare equal to {name}"
    if site and (node := symptom.code.node_for(site, site.node)):
        rewrites = _from_weights(symptom, site, node) if is_stale else _made_alike(symptom, site, node)
        yield from (Proposal(message, each) for each in rewrites)
    stale = (
        f"If the module belongs on {wanted}, move it back, or leave it there and move a copy.",
        f"If it may move, make {name} a property that gives the device of a weight.",
    )
    unlike = ("Compare with the `.device` of a tensor or a weight that is in place.",)
    yield Proposal(message, choices=stale if is_stale else unlike)


def _from_weights(symptom: Symptom, site: Site, setting: ast.AST) -> Iterator[Rewrite]:
    if isinstance(setting, ast.Attribute) and setting.attr == "type":
        setting = setting.value
    if not (isinstance(setting, ast.Attribute) and (running := symptom.site())):
        return
    found = [
        symptom.evidence.site_for(symptom.code, each) for each in reads_to_replace(symptom.code, setting)
    ]
    places = [each for each in found if each and each.path == site.path]
    if places and len(places) == len(found):
        module = ast.unparse(setting.value)
        weight = naming.own_weight(symptom.code, running, setting, module)
        device = codemods.devices.of_tensor(weight) if weight else codemods.devices.of_module(module)
        edits = [edit for each in places for edit in codemods.splice.replace(each.source, each.node, device)]
        yield Rewrite(site, f"Compare with `{device}`", edits)


def _made_alike(symptom: Symptom, site: Site, node: ast.AST) -> Iterator[Rewrite]:
    source, setting = site.source, site.node
    assert isinstance(setting, cst.BaseExpression)
    other = _compared_with(source, setting)
    if other is None:
        return
    is_literal = isinstance(node, ast.Constant) or (
        last_name(node) == "device"
        and all(isinstance(each, ast.Constant) for each in getattr(node, "args", [None]))
    )
    is_text = codemods.syntax.callee(other) == "str"
    if source.code(other).endswith(".type"):
        yield Rewrite(site, "Compare the types", comparisons.as_device(source, setting, ".type"))
    elif is_literal and symptom.operand.device == GPU:
        yield Rewrite(site, "Compare the types", comparisons.by_type(source, other, setting, GPU))
    elif is_literal and isinstance(node, ast.Constant):
        yield Rewrite(site, _TITLE, comparisons.as_device(source, setting))
    elif is_text and isinstance(other, cst.Call):
        inner = setting.args[0].value if isinstance(setting, cst.Call) and setting.args else setting
        unwrapped = (
            []
            if inner is not setting
            else codemods.splice.replace(source, other, source.code(other.args[0].value))
        )
        yield Rewrite(site, _TITLE, unwrapped + comparisons.as_tensors_name_it(source, inner))
    else:
        stored = _only_definition(symptom.code, node)
        if stored and (home := symptom.evidence.site_for(symptom.code, stored)) and home.call:
            yield Rewrite(
                home, "Store it with its index", comparisons.as_tensors_name_it(home.source, home.call)
            )
        yield Rewrite(site, _TITLE, comparisons.as_tensors_name_it(source, setting))


def _compared_with(source: codemods.ParsedSource, side: cst.BaseExpression) -> cst.BaseExpression | None:
    whole = source.enclosing(side, cst.Comparison) or source.enclosing(side, cst.Call)
    if isinstance(whole, cst.Comparison):
        sides = [whole.left, *(each.comparator for each in whole.comparisons)]
    else:
        call = source.parent(source.parent(side) or side)
        sides = codemods.syntax.positional(call)[:2] if isinstance(call, cst.Call) else []
    return next(each for each in sides if each is not side) if len(sides) == 2 and side in sides else None


def _only_definition(code: Code, setting: ast.AST) -> ast.AST | None:
    """The `torch.device(...)` that an attribute is given, if nothing needs it to stay without an index."""
    if not (isinstance(setting, ast.Attribute) and is_on_self(setting)) or code.named("set_device", ast.Call):
        return None
    stores = writers(code, setting)
    value = getattr(statement_of(code, stores[0]), "value", None) if len(stores) == 1 else None
    if not isinstance(value, ast.Call) or last_name(value) != "device":
        return None
    around = (code.parent(each) for each in readers(code, stores[0]))
    sides = (
        side for each in around if isinstance(each, ast.Compare) for side in (each.left, *each.comparators)
    )
    return value if all(isinstance(each, ast.Attribute) and "device" in each.attr for each in sides) else None
