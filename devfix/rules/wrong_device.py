"""A tensor is made and sent to one GPU, and only ever needed on another.

The fix changes the device that the line names, which saves a second copy. A module that was placed by index
stays where it is, and so does a tensor that other code uses there.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.existing_moves import retargeted
from devfix.fixes.proposal import Proposal, Rank

RANK = Rank.ORIGIN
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
