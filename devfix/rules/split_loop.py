"""A loop picks its layers by index, and they are on several GPUs.

The fix moves the activation, and any mask that goes with it, once at the top of the loop, to the device of
that pass's layers. On the passes where they are there already, nothing is copied.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.analysis.parsed_file import Definition, ParsedFile
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.common.device_names import is_gpu
from devfix.diagnosis.stages import indexed_stage, stage_devices
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.effects import Effect
from devfix.fixes.optional import spared_none
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.BATCH
SAFETY = "safe"
EXAMPLE = """
norms = [nn.LayerNorm(4).to(device) for device in ("cuda:0", "cuda:1")]
layers = [nn.Linear(4, 4).to(device) for device in ("cuda:0", "cuda:1")]
h = torch.randn(3, 4, device="cuda:0")
for i in range(len(layers)):
+    h = h.to(norms[i].weight.device)
    h = h + layers[i](norms[i](h))
"""

syntax = codemods.syntax


def propose(symptom: Symptom) -> Iterator[Proposal]:
    for site in _sites(symptom):
        for loop in (each for each in site.source.ancestors(site.node) if isinstance(each, cst.For)):
            yield from _at_top_of(loop, symptom, site)


def _at_top_of(loop: cst.For, symptom: Symptom, own: Site) -> Iterator[Proposal]:
    """Every symptom in the loop arrives at the same fix, which goes by the first stage that fails."""
    source = own.source
    failures = [
        (other, site)
        for other in symptom.evidence.symptoms
        for site in _sites(other)
        if site.source is source and source.contains(loop.body, site.node)
    ]
    entry = next(((other, site) for other, site in failures if _enters_stage(other, site, loop)), None)
    if entry is None or not isinstance(loop.body, cst.IndentedBlock):
        return
    first, site = entry
    needed = (name for _, each in failures for name in _carried_in(each, loop))
    names = [name for name in dict.fromkeys(needed) if _is_left_behind(first, site, name)]
    if not set(names) & set(_carried_in(own, loop)):
        return
    # The activation goes first, and the others then take their device from it.
    names.sort(key=lambda name: not source.is_assigned(name, loop.body))
    top = source.statement(loop.body.body[0])
    spared = {name: spared_none(first, site, top, name) for name in names}
    listed = " and ".join(f"`{name}`" for name in names)
    message = f"this loop's layers go on to {first.target}, and leave {listed} on {first.operand.device}"
    for device in stage_devices(first, first.mismatch.frames.index(site.frame)):
        moves, nearest = [], device
        for name in names:
            moved = name + codemods.transfer.suffix_to(nearest)
            moves.append((name, codemods.statements.unless_none(name, moved) if spared[name] else moved))
            if nearest == device and not spared[name]:
                nearest = codemods.devices.of_tensor(name)
        edits = codemods.statements.assign_before(source, top, moves)
        effects = [Effect("rebound-before", site, top, device, name) for name in names]
        yield Proposal(message, Rewrite(site, f"Move {listed} to `{device}` on each pass", edits, effects))


def _sites(symptom: Symptom) -> list[Site]:
    """Those of a symptom whose operand may be an activation that crosses between GPUs."""
    operand, mismatch = symptom.operand, symptom.mismatch
    if mismatch.kind != "operands" or mismatch.in_replica or operand.holders or not is_gpu(operand.device):
        return []
    return [site for _, site in symptom.sites()]


def _enters_stage(symptom: Symptom, site: Site, loop: cst.For) -> bool:
    """Whether the loop's index picks what is called here, and an earlier pass ran on the operand's GPU."""
    source, stage, span = site.source, indexed_stage(site), symptom.key.span
    if stage is None or span is None or not stage_devices(symptom, symptom.mismatch.frames.index(site.frame)):
        return False
    read = syntax.variables_in(source, stage)
    is_by_pass = any(source.definition(name, stage) == Definition(loop) for name in read)
    is_settled = not any(source.is_assigned(name, loop.body) for name in read)
    has_run_there = symptom.operand.device in symptom.evidence.gpus_seen_at(span)
    return is_by_pass and is_settled and has_run_there and _is_on_every_pass(source, stage, loop)


def _is_on_every_pass(source: ParsedFile, stage: cst.Subscript, loop: cst.For) -> bool:
    """A list that only some passes use may be shorter than the loop."""
    if syntax.path_text(stage.value) in syntax.read_by(source, loop.iter):
        return isinstance(getattr(stage.slice[0].slice, "value", None), cst.Name)
    tests = (each for each in source.ancestors(stage) if isinstance(each, cst.If | cst.IfExp))
    leaves_early = any(
        source.span(each) < source.span(stage)
        for each in source.walk(loop.body, cst.Break, cst.Continue, cst.Return)
    )
    return not leaves_early and not any(source.contains(loop.body, each) for each in tests)


def _carried_in(site: Site, loop: cst.For) -> list[str]:
    """The variables from before the pass that the site reads, or that what it reads is computed from."""
    source, carried = site.source, []
    pending = [site.node]
    for part in pending:
        for name, read in syntax.paths_in(source, part):
            defined = source.definition(name, read) if isinstance(read, cst.Name) else None
            if defined is None or defined.node is loop or _needs_no_move(source, read, loop):
                continue
            if not source.contains(loop.body, defined.node):
                carried.append(name)
            elif defined.node not in pending:
                pending.append(defined.node)
    return carried


def _needs_no_move(source: ParsedFile, read: cst.BaseExpression, loop: cst.For) -> bool:
    """It is moved here already, or each pass takes only its own piece of it."""
    parent = source.parent(read)
    indices = {each.value for each in source.walk(loop.target, cst.Name)}
    if isinstance(parent, cst.Subscript) and parent.value is read:
        return any(each.value in indices for each in source.walk(parent, cst.Name))
    return syntax.end_of_chain(source, read, frozenset(syntax.TRANSFERS)) is not read


def _is_left_behind(symptom: Symptom, site: Site, name: str) -> bool:
    held = site.bindings.get(name)
    is_local = held is not None and held.kind == "tensor" and not held.is_global
    return held is not None and is_local and is_gpu(held.device) and held.device != symptom.target
