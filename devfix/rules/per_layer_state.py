"""State is made for each layer of a split model, and all of it on one device.

A cache that is on another GPU than its layer would be copied in full on every step. The fix makes each part
on its own layer's device.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.analysis.parsed_file import ParsedFile
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.common.device_names import is_gpu
from devfix.diagnosis.symptoms import Evidence, Symptom, is_direct
from devfix.fixes.effects import Effect
from devfix.fixes.proposal import Proposal, Rank, Rewrite
from devfix.trace.records import Operand

RANK = Rank.INTENT
SAFETY = "safe"
EXAMPLE = """
layers = [nn.Linear(4, 4).to(device) for device in ("cuda:0", "cuda:1")]
-caches = [torch.zeros(8, 4, device="cuda:0") for _ in layers]
+caches = [torch.zeros(8, 4, device=layer.weight.device) for layer in layers]
for block, cache in zip(layers, caches):
    cache += block.bias.detach()
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    found = _made_apart(symptom)
    if found is None:
        return
    site, item, weight = found
    others = (each for other in symptom.evidence.symptoms if (each := _made_apart(other)))
    sites = {at.node: at for at, *path in others if at.shares_scope(site) and path == [item, weight]}
    in_order = sorted(sites.values(), key=lambda each: each.source.span(each.node))
    factories = [each.call for each in in_order if each.call]
    edits = codemods.make_beside_item(site.source, factories, item, weight)
    edits += _drop_unused_variable(site.source, factories) if edits else []
    effects = [Effect("created-there", each, each.node) for each in in_order]
    message = "the state of every layer is made on one GPU, but some of the layers are on another"
    yield Proposal(
        message, Rewrite(in_order[0], "Make each layer's state on that layer's device", edits, effects)
    )


def _made_apart(symptom: Symptom) -> tuple[Site, str, str] | None:
    """A factory that ran for a layer on the other GPU, the loop's variable, and the path to a weight."""
    devices = {operand.device for operand in symptom.mismatch.operands}
    for operand in symptom.mismatch.operands if symptom.mismatch.kind == "operands" else ():
        site = _factory_of(symptom.evidence, operand)
        loop = codemods.loop_around(site.source, site.node) if site else None
        if site is None or loop is None:
            continue
        for item in (each.value for each in site.source.walk(loop.target, cst.Name)):
            weights = [
                name.removeprefix(item)
                for name, each in site.bindings.items()
                if name.startswith(f"{item}.")
                and name.endswith(".weight")
                and each.device in devices - {operand.device}
            ]
            if weights:
                return site, item, weights[0]
    return None


def _factory_of(evidence: Evidence, operand: Operand) -> Site | None:
    made = evidence.deciding(operand)
    is_own = made is not None and made.kind == "factory" and is_gpu(made.device) and is_direct(made)
    return evidence.site_of(made) if is_own else None


def _drop_unused_variable(source: ParsedFile, factories: list[cst.Call]) -> list[codemods.Edit]:
    """The local variable that named the one device goes, if only the factories read it."""
    given, scope = (
        [codemods.syntax.device_argument(source, each) for each in factories],
        source.scope_of(factories[0]),
    )
    name = given[0].value if isinstance(given[0], cst.Name) else ""
    defined = source.definition(name, factories[0])
    if (
        not (defined and defined.value and isinstance(defined.node, cst.SimpleStatementLine))
        or scope is source.module
    ):
        return []
    others = [node for node in codemods.syntax.uses_of(source, name, scope) if node not in given]
    is_alone = source.code(defined.node) == f"{name} = {source.code(defined.value)}"
    return codemods.splice.delete(source, defined.node) if is_alone and len(others) == 1 else []
