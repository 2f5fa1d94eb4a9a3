"""A `DataParallel` replica reaches the original's layers through a second reference.

Replicas get copies of the registered layers, but share every plain attribute with the original: a list of
those layers, a bound method or a lambda. The fix makes it a property, which each replica answers for itself.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.STRUCTURE
SAFETY = "safe"
EXAMPLE = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 4), nn.Linear(4, 2)
-        self.stages = [self.first, self.second]
+
+    @property
+    def stages(self):
+        return [self.first, self.second]

    def forward(self, x):
        for stage in self.stages:
            x = stage(x)
        return x

nn.DataParallel(Net().cuda())(torch.randn(6, 4))
"""

syntax = codemods.syntax


def propose(symptom: Symptom) -> Iterator[Proposal]:
    holders = symptom.operand.holders
    if not symptom.mismatch.in_replica or not holders or holders[0].link not in ("parameter", "buffer"):
        return
    held_as = {holder.name for holder in holders}
    for depth, site in symptom.sites():
        inner = symptom.site(depth - 1) if depth else None
        for assignment in _references(site):
            parts = {each.attr.value for each in site.source.walk(assignment.value, cst.Attribute)}
            if parts & held_as or (inner and inner.function in parts):
                name = syntax.path_text(assignment.targets[0].target)
                edits = codemods.attribute_to_property(site.source, assignment)
                message = (
                    f"`{name}` is shared by all replicas, so each uses the layers on {symptom.operand.device}"
                )
                yield Proposal(message, Rewrite(site, f"Make `{name}` a property", edits))


def _references(site: Site) -> Iterator[cst.Assign]:
    """The assignments in `__init__` to the attributes that the site's method reads."""
    source = site.source
    owner, method = source.enclosing(site.node, cst.ClassDef), source.enclosing(site.node, cst.FunctionDef)
    if owner is None or method is None or method.name.value == "__init__":
        return
    read = syntax.read_by(source, method)
    for function in source.search(owner, cst.FunctionDef, mentioning="__init__"):
        for assignment in source.walk(function, cst.Assign) if function.name.value == "__init__" else ():
            name = syntax.path_text(assignment.targets[0].target)
            if name.startswith("self.") and name in read:
                yield assignment
