"""A view of a parameter is stored before its module moves.

The view keeps the old data on the old device, so it no longer follows training, and backward can fail. The
fix reads it where it is used. It is unsafe because the attribute goes away and the values that are used
change.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.analysis.parsed_file import ParsedFile
from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis import story
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.STRUCTURE
SAFETY = "unsafe"
CHANGES = "training"
EXAMPLE = """
class Decoder(nn.Module):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(9, 4)
-        self.start = self.table.weight[0]

    def forward(self, ids):
-        return self.table(ids) + self.start
+        return self.table(ids) + self.table.weight[0]

Decoder().to("cuda:0")(torch.tensor([1, 2], device="cuda:0")).sum().backward()
"""


_VIEWS = {
    "t",
    "view",
    "transpose",
    "permute",
    "narrow",
    "select",
    "squeeze",
    "unsqueeze",
    "expand",
    "flatten",
}


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if symptom.mismatch.kind not in ("stale-view", "operands") or not symptom.operand.requires_grad:
        return
    stored = next((step for step in symptom.chain[:1] if step.kind == "attribute"), None)
    site = symptom.evidence.site_of(stored)
    message = (
        f"{story.name_of(symptom)} is a view of a parameter's old data on "
        f"{symptom.operand.device}; the parameter has moved"
    )
    if site and isinstance(site.node, cst.Attribute) and _is_view_of_own_data(site):
        yield Proposal(message, Rewrite(site, "Read it where it is used", _inlined(site.source, site.node)))
    elif symptom.mismatch.kind == "operands":
        return
    yield Proposal(
        message,
        choices=("Take the view where it is used, or in a property.",),
        cause=site.frame if site else None,
    )


def _is_view_of_own_data(site: Site) -> bool:
    assignment = site.source.enclosing(site.node, cst.Assign)
    if assignment is None or not site.source.code(assignment.value).startswith("self."):
        return False
    return all(
        codemods.syntax.callee(call) in _VIEWS for call in site.source.walk(assignment.value, cst.Call)
    )


def _inlined(source: ParsedFile, target: cst.Attribute) -> list[codemods.Edit]:
    """The expression means the same elsewhere if it names only the instance and globals."""
    names = codemods.syntax.variables_in(source, source.statement(target)) - {
        source.code(target.value),
        "None",
    }
    return codemods.inline_attribute(
        source,
        target,
        lambda at: all(
            source.is_global(name, target) and source.is_global(name, at) and source.is_bound(name, at)
            for name in names
        ),
    )
