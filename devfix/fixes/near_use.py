"""Puts a transfer near the use of a tensor that is not to be moved where it was made."""

import dataclasses
import itertools
import math
import re
from collections.abc import Iterator

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.spelling import variable, written
from devfix.diagnosis.stages import stage_devices
from devfix.diagnosis.symptoms import Symptom
from devfix.diagnosis.uses import (
    Use,
    calls_that_did_not_run,
    enters_stage,
    is_rebound_since,
    is_tuple,
    is_used_whole,
    uses,
    when_moved,
)
from devfix.fixes import naming
from devfix.fixes.beside_moves import beside_other_moves
from devfix.fixes.casts import at_cast
from devfix.fixes.effects import Effect
from devfix.fixes.move_blocks import tensor_into_block
from devfix.fixes.proposal import Proposal, Rewrite

splice, syntax, transfer = codemods.splice, codemods.syntax, codemods.transfer


def near_use(symptom: Symptom, message: str) -> Iterator[Proposal]:
    """One transfer for the misplaced operand, best place first."""
    if (
        symptom.mismatch.kind not in ("operands", "slice-copy", "gradient", "collective")
        or symptom.operand.optimizer
    ):
        return
    if _runs_misplaced_model(symptom):
        return
    if symptom.operand.is_written:
        rewrites = itertools.chain(_made_like_values(symptom), _towards_destination(symptom))
    else:
        at_each = (rewrite for use in uses(symptom) for rewrite in _for_use(use))
        inside = (rewrite for use in uses(symptom) for rewrite in _inside_operand(use))
        rewrites = itertools.chain(
            tensor_into_block(symptom),
            beside_other_moves(symptom),
            at_cast(symptom),
            at_each,
            _index_to_table(symptom),
            inside,
        )
    yield from (Proposal(message, rewrite) for rewrite in rewrites)


def _runs_misplaced_model(symptom: Symptom) -> bool:
    """If a whole model runs on the wrong device, copying one weight at each step would only hide that."""
    holders, frames = symptom.operand.holders, symptom.mismatch.frames
    is_whole = len(holders) > 1 and len(symptom.stray_modules) == len(holders)
    return is_whole and any(each.function == f"{holders[0].class_name}.forward" for each in frames[:1])


def at_variable(use: Use, preferred: tuple[str, ...] = (), suffix: str = "") -> Iterator[Rewrite]:
    """Moves a local variable once, for every use that follows. `suffix` is a transfer to imitate."""
    name, source = use.variable, use.site.source
    group = _sharing_variable(use)
    first = min(group, key=lambda each: source.span(each.site.node)[0])
    defined = source.definition(name, first.site.node) if name.isidentifier() else None
    if (
        defined is None
        or isinstance(defined.node, cst.CompFor)
        or source.enclosing(first.site.node, cst.Lambda)
    ):
        return
    is_leaf = use.symptom.operand.requires_grad and use.symptom.operand.device == "cpu"
    if is_leaf or source.is_written_in_place(name, source.scope_of(first.site.node)):
        return
    if not is_used_whole(use) or _mixes_misplaced(use):
        return
    preferred += _preferred(first)
    users = sorted([*(each.site.node for each in group), *calls_that_did_not_run(first)], key=source.span)
    places: list[cst.CSTNode] = []
    if not is_rebound_since(first, defined):
        places += [defined.value] if defined.value else []
        if isinstance(defined.node, cst.For) and isinstance(defined.node.body, cst.IndentedBlock):
            places.append(defined.node.body.body[0])
    places.append(_statement_before(source, users, users[0]))
    for at in places:
        for device in naming.best(naming.at_use(first.symptom, first.depth, at, preferred)):
            imitated = suffix if device.text in preferred[:1] else ""
            if isinstance(at, codemods.Statement):
                edits = codemods.statements.rebind_before(
                    source, at, name, imitated or transfer.suffix_to(device.text)
                )
                effect = Effect("rebound-before", use.site, at, device.text, name)
            elif isinstance(at, cst.BaseExpression):
                edits = (
                    transfer.append(source, at, imitated)
                    if imitated
                    else transfer.send(source, at, device.text)
                )
                effect = Effect("copied", use.site, at, device.text)
            yield Rewrite(use.site, f"Move `{name}` to `{device.text}` once", edits, [effect])


def _mixes_misplaced(use: Use) -> bool:
    """In `a + scale * delta`, moving `scale` alone would only make a new mismatch with `delta`."""
    read = (use.site.bindings.get(text) for text, _ in syntax.paths_in(use.site.source, use.written.node))
    astray = {
        each.expression
        for each in read
        if each and (each.kind, each.device) == ("tensor", use.symptom.operand.device)
    }
    return bool(astray - {use.variable}) and isinstance(use.written.node, cst.BinaryOperation)


def _for_use(use: Use) -> Iterator[Rewrite]:
    value = use.definition.value if use.definition else None
    is_move = isinstance(value, cst.Call) and (
        not value.args or syntax.device_argument(use.site.source, value)
    )
    is_cast = syntax.callee(value) == "to" and not is_move
    if use.variable and (len(_sharing_variable(use)) > 1 or is_cast or calls_that_did_not_run(use)):
        yield from at_variable(use)
    yield from _at_attribute(use)
    yield from _at_expression(use)


def _at_attribute(use: Use) -> Iterator[Rewrite]:
    """A plain object keeps the moved tensor, for a method that uses it several times."""
    source, name, operand = use.site.source, use.variable, use.symptom.operand
    if (
        not re.fullmatch(r"self\.\w+", name)
        or operand.holders
        or operand.requires_grad
        or not is_used_whole(use)
    ):
        return
    group = sorted(_sharing_variable(use), key=lambda each: source.span(each.site.node))
    at = _statement_before(source, [each.site.node for each in group], group[0].site.node)
    if group[1:] and isinstance(at, codemods.Statement) and use.site.function != "__init__":
        for device in naming.best(naming.at_use(group[0].symptom, group[0].depth, at, _preferred(group[0]))):
            edits = codemods.statements.rebind_before(source, at, name, transfer.suffix_to(device.text))
            effect = Effect("rebound-before", use.site, at, device.text, name)
            yield Rewrite(use.site, f"Move `{name}` to `{device.text}` once", edits, [effect])


def _at_expression(use: Use) -> Iterator[Rewrite]:
    source, node = use.site.source, use.written.node
    for device in _devices_for(use):
        title = f"Move {_described(use)} to `{device}`"
        if not use.written.container or isinstance(node, cst.ListComp | cst.GeneratorExp):
            moved = (
                node.elt
                if use.written.container and isinstance(node, cst.ListComp | cst.GeneratorExp)
                else node
            )
            yield Rewrite(
                use.site,
                title,
                transfer.send(source, moved, device),
                [Effect("copied", use.site, moved, device)],
            )
            continue
        for only_tensors in (False, True):
            edits = send_each(use, transfer.suffix_to(device), only_tensors=only_tensors)
            yield Rewrite(
                use.site,
                title,
                edits,
                [
                    Effect(
                        "items-copied-if-tensor" if only_tensors else "items-copied", use.site, node, device
                    )
                ],
            )


def send_each(use: Use, suffix: str, *, only_tensors: bool = False) -> list[codemods.Edit]:
    """Moves the items of a collection into a new one of the same type."""
    kind = "tuple" if use.written.container == "list" and is_tuple(use) else use.written.container
    return transfer.send_each(use.site.source, use.written.node, kind, suffix, only_tensors=only_tensors)


def _inside_operand(use: Use) -> Iterator[Rewrite]:
    for device in _devices_for(use) if not use.written.container else ():
        yield from inside_operand(use, transfer.suffix_to(device), device)


def inside_operand(use: Use, suffix: str, device: str) -> Iterator[Rewrite]:
    """Moves the parts of a choice or a sum, for an operand that as a whole may be None or a number."""
    node, source = use.written.node, use.site.source
    parts: list[cst.BaseExpression] = []
    if isinstance(node, cst.IfExp):
        sides = node.body, node.orelse
        parts = [
            each
            for each in sides
            if not isinstance(each, cst.BaseNumber) and syntax.path_text(each) != "None"
        ]
    elif isinstance(node, cst.BinaryOperation) and not _mixes_misplaced(use):
        parts = [each for text, each in syntax.paths_in(source, node) if text == use.variable][:1]
    edits = [edit for each in parts for edit in transfer.append(source, each, suffix)]
    effects = [Effect("copied", use.site, each, device) for each in parts]
    yield Rewrite(use.site, f"Move the tensor in {_described(use)} to `{device}`", edits, effects)


def _devices_for(use: Use) -> list[str]:
    symptom, node = use.symptom, use.written.node
    devices = naming.at_use(symptom, use.depth, node, _preferred(use))
    if not use.written.container and not _staying_paths(use):
        devices = [*_staying_as_written(use), *devices]
    of_stage = [naming.DeviceName(text) for text in stage_devices(symptom, use.depth)]
    devices = [*devices, *of_stage] if symptom.operand.device == "cpu" else [*of_stage, *devices]
    if syntax.callee(node) == "to" and (moved := syntax.receiver(node)):
        # `x.to(x.device)` would no longer move an `x` that comes from elsewhere.
        own = codemods.devices.of_tensor(use.site.source.code(moved))
        devices = [each for each in devices if each.text != own]
    if use.written.container and not devices and symptom.operand.device != "cpu":
        # Any one of the GPUs will do for a collection, so it can be one that has a name.
        devices = naming.at_use(symptom, use.depth, node, device=symptom.operand.device)
    return [each.text for each in devices or ([] if use.depth else naming.new_literal(symptom, use.site))]


def _preferred(use: Use) -> tuple[str, ...]:
    """In a loop over the stages of a split model, only the stage itself can say where it is."""
    stage = syntax.path_text(use.site.call.func) if use.site.call and enters_stage(use) else ""
    defined = use.site.source.definition(stage, use.site.node)
    if defined is None or not isinstance(defined.node, cst.For | cst.CompFor):
        return _staying_paths(use)
    own = [name for name, each in use.site.bindings.items() if name.startswith((f"{stage}.", f"{stage}["))]
    weights = [name for name in own if use.site.bindings[name].kind == "tensor" and "._" not in name]
    weights.sort(key=lambda name: (not name.endswith(".weight"), name.count(".")))
    return (*_staying_paths(use), *weights[:1], stage)


def _described(use: Use) -> str:
    code = use.site.source.code(use.written.node)
    whole = f"`{code}`" if len(code) <= 40 and "\n" not in code else "the operand"
    return f"the items of {whole}" if use.written.container else whole


def _index_to_table(symptom: Symptom) -> Iterator[Rewrite]:
    """For `table[ids]` with a large table on the CPU: only the rows that are picked need to cross."""
    site, table = symptom.site(), written(symptom, symptom.operand)
    index = written(symptom, symptom.staying_operands[0]) if len(symptom.staying_operands) == 1 else None
    is_table = (symptom.mismatch.op, symptom.operand.slot[0]) in (("__getitem__", 0), ("embedding", 1))
    if not (site and table and index and is_table and isinstance(site.node, cst.Subscript | cst.Call)):
        return
    here, there = _lookup_text(site, table.node), _lookup_text(site, index.node)
    picked = math.prod(symptom.staying_operands[0].shape)
    if here and there and symptom.operand.device == "cpu" and symptom.operand.shape[:1] > (picked,):
        home, device = codemods.devices.of_tensor(here), codemods.devices.of_tensor(there)
        edits = transfer.to_device(site.source, index.node, home)
        moved_next = when_moved(site, site.node) is not site.node
        edits += [] if moved_next else transfer.to_device(site.source, site.node, device)
        rows = dataclasses.replace(symptom.operand, shape=(picked, *symptom.operand.shape[1:]))
        yield Rewrite(
            site,
            f"Pick the rows on `{home}`, and move only those",
            edits,
            [Effect("copied", site, index.node, home, copies=rows)],
        )


def _made_like_values(symptom: Symptom) -> Iterator[Rewrite]:
    """A destination that is new, and on the CPU only as `zeros_like` of something else, can be made there."""
    for use in uses(symptom)[:1]:
        made = use.definition.value if use.definition and not use.depth else None
        if isinstance(made, cst.Call) and re.fullmatch(
            r"torch\.(zeros|ones|full|empty)_like", syntax.path_text(made.func)
        ):
            for device in naming.best(naming.at_use(symptom, 0, made, _preferred(use))):
                edits = transfer.retarget(use.site.source, made, device.text)
                effect = Effect("created-there", use.site, made, device.text)
                yield Rewrite(use.site, f"Make `{use.variable}` on `{device.text}`", edits, [effect])


def _towards_destination(symptom: Symptom) -> Iterator[Rewrite]:
    """A write must reach the tensor itself, so the values come to it."""
    site, destination = symptom.site(), written(symptom, symptom.operand)
    values = [written(symptom, staying) for staying in symptom.staying_operands]
    if site is None or destination is None or not all(value and not value.container for value in values):
        return
    if name := variable(site, destination.node, symptom.operand) or _lookup_text(site, destination.node):
        device, nodes = codemods.devices.of_tensor(name), [value.node for value in values if value]
        edits = [edit for node in nodes for edit in transfer.send(site.source, node, device)]
        yield Rewrite(
            site,
            f"Move the value to `{device}`",
            edits,
            [Effect("copied", site, node, device) for node in nodes],
        )


def _staying_paths(use: Use) -> tuple[str, ...]:
    """The variables of the operands that stay: their device is right whenever the line runs."""
    if use.depth:
        return ()
    spelled = ((written(use.symptom, staying), staying) for staying in use.symptom.staying_operands)
    paths = (variable(use.site, each.node, staying) for each, staying in spelled if each)
    return tuple(path for path in paths if path)


def _staying_as_written(use: Use) -> list[naming.DeviceName]:
    """For an operand such as `totals[key]`, for which the trace has no name."""
    spelled = (written(use.symptom, staying) for staying in use.symptom.staying_operands if not use.depth)
    texts = (_lookup_text(use.site, each.node) for each in spelled if each and not each.container)
    return [naming.DeviceName(codemods.devices.of_tensor(text)) for text in texts if text][:1]


def _lookup_text(site: Site, node: cst.BaseExpression) -> str:
    """The expression, if it only looks something up, so that it can be written twice."""
    is_lookup = isinstance(node, cst.Name | cst.Attribute | cst.Subscript) and syntax.is_repeatable(
        site.source, node
    )
    return site.source.code(node) if is_lookup else ""


def _sharing_variable(use: Use) -> list[Use]:
    """The uses in this function that are fixed by moving the same variable."""
    found = [use]
    for other in use.symptom.evidence.symptoms:
        is_related = other is not use.symptom and (other.key.root, other.target) == (
            use.symptom.key.root,
            use.symptom.target,
        )
        for each in uses(other) if is_related and not other.operand.is_written else ():
            if (
                each.site.shares_scope(use.site)
                and each.variable == use.variable
                and each.definition == use.definition
            ):
                found.append(each)
    return list(
        {
            id(each.site.node): each
            for each in sorted(found, key=lambda each: -use.symptom.evidence.symptoms.index(each.symptom))
        }.values()
    )


def _statement_before(
    source: codemods.ParsedSource, nodes: list[cst.CSTNode], first: cst.CSTNode
) -> cst.CSTNode:
    """The innermost statement around `first` from which all of `nodes` are reached."""
    return next(
        statement
        for statement in source.ancestors(first)
        if isinstance(block := source.parent(statement), cst.IndentedBlock | cst.Module)
        and all(source.contains(block, node) for node in nodes)
    )
