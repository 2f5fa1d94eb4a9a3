"""The code names one device, and what it puts there is only ever needed on another.

The fix changes the device where it is named: on the tensor's own line, or where a variable such as
`self.device` gets it. A module that was placed by index stays where it is, and so does a tensor that other
code uses there. A device that is spelled as the CPU is changed only in a function that was given another. A
function that takes any GPU where it is given no device gets that of its own input or model, unless it moves
that there.
"""

import ast
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis import story
from devfix.diagnosis.device_values import Trail, is_spelled, trail_of, trails
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes import naming
from devfix.fixes.effects import Effect
from devfix.fixes.existing_moves import retargeted
from devfix.fixes.proposal import Proposal, Rank, Rewrite
from devfix.fixes.stale_devices import is_stale

RANK = Rank.INTENT
SAFETY = "safe"
EXAMPLE = """
first, second = torch.device("cuda:0"), torch.device("cuda:1")
x = torch.randn(3, 4, device=first)
hidden = nn.Linear(4, 4).to(second)(x.to(second))
-scale = torch.ones(4, device=first)
+scale = torch.ones(4, device=second)
hidden * scale
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if symptom.mismatch.in_replica:
        return
    for trail in trails(symptom):
        if len(trail.entries) == 1 and not is_stale(symptom, trail) and not _serves_others(symptom, trail):
            for spelled in trail.spelled:
                yield from _where_spelled(symptom, trail, spelled)
        if trail.guess and naming.for_guess(symptom, trail):
            yield from _where_spelled(symptom, trail, trail.guess)
    yield from _on_its_own_line(symptom)


def _where_spelled(symptom: Symptom, trail: Trail, spelled: ast.expr) -> Iterator[Proposal]:
    code, site = symptom.code, symptom.evidence.site_for(symptom.code, spelled)
    # A script's own setting is what its user chose, unless each rank needs another.
    is_users = isinstance(code.scope_of(spelled), ast.Module) and symptom.mismatch.rank is None
    if site is None or is_users:
        return
    message = f"this names {symptom.operand.device}, and what goes there is needed on {symptom.target}"
    if tensor := _asked(spelled):
        tests = code.named("is_cuda", ast.Attribute, code.tree(site.path))
        alike = [next(filter(_asked, reversed([*code.ancestors(each)])), None) for each in tests]
        # Elsewhere the type may be all that is wanted, as by `autocast`.
        alike = [each for each in alike if each is spelled or (each and "torch.device(" in ast.unparse(each))]
        for places in list(filter(None, alike)), [spelled]:
            sites = [
                (symptom.evidence.site_for(code, each), codemods.devices.of_tensor(_asked(each)))
                for each in places
            ]
            edits = [
                edit
                for at, device in sites
                if at
                for edit in codemods.splice.replace_whole(at.source, at.node, device)
            ]
            effects = [Effect("created-there", at, at.node, device) for at, device in sites if at]
            yield Proposal(
                message, Rewrite(site, f"Use `{codemods.devices.of_tensor(tensor)}`", edits, effects)
            )
    is_guess = spelled is trail.guess
    for device in (
        naming.for_guess(symptom, trail)
        if is_guess
        else naming.in_function(symptom, spelled, wrong=trail.passed)
    ):
        is_given = device.is_setting and isinstance(
            code.parent(spelled), ast.Assign | ast.Tuple | ast.keyword
        )
        is_index = isinstance(spelled, ast.Constant) and isinstance(spelled.value, int)
        if (symptom.operand.device == "cpu" and not is_given) or (is_index and not device.index):
            continue
        text = codemods.devices.in_place_of(site.source, site.node, device.text, is_object=device.is_tied)
        yield Proposal(
            message,
            Rewrite(
                site, f"Use `{device.text}`", text, [Effect("created-there", site, site.node, device.text)]
            ),
        )


def _asked(spelled: ast.AST) -> str:
    """`x`, in `"cuda" if x.is_cuda else "cpu"`, which is meant to be the device of `x`."""
    choices = (
        (each for each in ast.walk(spelled) if isinstance(each, ast.IfExp)) if is_spelled(spelled) else ()
    )
    for choice in choices:
        match choice.test:
            case ast.Attribute(ast.Name() | ast.Attribute() as tensor, "is_cuda") if "cuda" in ast.unparse(
                choice.body
            ):
                return ast.unparse(tensor)
    return ""


def _serves_others(symptom: Symptom, trail: Trail) -> bool:
    """Whether the same value has placed a module, or a tensor that is where it should be."""
    evidence = symptom.evidence
    staying = {each.origin for one in evidence.symptoms for each in one.staying_operands}
    others = {
        each.frames[0].span: each
        for each in evidence.trace.placements.values()
        if each.frames
        and each.device == trail.placement.device
        and (each.kind == "move" or each.id in staying)
    }
    return any(trail_of(symptom, each).entries & trail.entries for each in others.values())


def _on_its_own_line(symptom: Symptom) -> Iterator[Proposal]:
    placement, origin, failing = symptom.placement, symptom.origin_site, symptom.site()
    if (
        not (placement and origin and failing)
        or placement.chosen != "explicit"
        or "cpu" in (placement.device, symptom.target)
    ):
        return
    is_new = all(step.kind == "factory" for step in symptom.chain[1:]) and not symptom.operand.holders
    if is_new and origin.shares_scope(failing) and _has_one_reader(origin):
        message = f"{story.name_of(symptom)} is sent to {placement.device} and needed on {symptom.target}"
        yield from (Proposal(message, rewrite) for rewrite in retargeted(symptom, placement))


def _has_one_reader(site: Site) -> bool:
    assignment = site.source.parent(site.node)
    if not isinstance(assignment, cst.Assign):
        is_unpacked = isinstance(site.source.parent(assignment or site.node), cst.Tuple)
        return isinstance(assignment, cst.Arg | cst.BinaryOperation | cst.Element) and not is_unpacked
    name = codemods.syntax.path_text(assignment.targets[0].target)
    scope = site.source.scope_of(site.node)
    return len(list(codemods.syntax.uses_of(site.source, name, scope))) == 2
