"""Layers or parameters are kept in a plain list or dict, so the module does not know of them.

They are not moved, replicated, saved or given to the optimizer. The fix is unsafe because they then start to
train, and checkpoints gain their keys.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.analysis.parsed_file import ParsedFile
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.STRUCTURE
SAFETY = "unsafe"
CHANGES = "training"
EXAMPLE = """
class Net(nn.Module):
    def __init__(self):
        super().__init__()
-        self.layers = [nn.Linear(4, 4) for _ in range(2)]
+        self.layers = nn.ModuleList([nn.Linear(4, 4) for _ in range(2)])

    def forward(self, x):
        for layer in self.layers:
            x = layer(x)
        return x

Net().to("cuda:0")(torch.randn(3, 4, device="cuda:0"))
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    operand = symptom.operand
    for index, holder in enumerate(operand.holders):
        if holder.link not in ("list", "dict") or (index == 0 and not operand.requires_grad):
            continue
        site = symptom.evidence.site_of(symptom.evidence.placement(holder.assigned))
        assignment = site.source.enclosing(site.node, cst.BaseSmallStatement) if site else None
        if (
            site
            and isinstance(assignment, cst.Assign | cst.AnnAssign)
            and assignment.value
            and _should_follow(symptom, index)
        ):
            # The trace tells only the kind of the innermost container.
            kind = codemods.container_kind(site.source, assignment.value) or holder.link.title()
            container = ("Module" if index else "Parameter") + kind
            message = (
                f"`{holder.class_name}.{holder.name}` is a plain {kind.lower()}, so what it holds stays on "
                f"{operand.device} and is neither trained nor saved"
            )
            edits = codemods.wrap_in_container(site.source, assignment.value, container)
            edits += _wrap_inner_containers(site.source, assignment.value) if index else []
            yield Proposal(message, Rewrite(site, f"Make it an `nn.{container}`", edits))
            # Only moving the layers would end the crash and leave them untrained.
            if any(each.requires_grad and each.holders for each in symptom.mismatch.operands):
                choice = f"Use `nn.{container}` at every level, with no plain functions and only string keys."
                yield Proposal(message, choices=(choice,), cause=site.frame)


def _should_follow(symptom: Symptom, index: int) -> bool:
    """Stages that were placed one by one are where the user wants them."""
    was_moved = any(holder.moves for holder in symptom.operand.holders[:index])
    return symptom.mismatch.kind == "operands" and (symptom.mismatch.in_replica or not was_moved)


def _wrap_inner_containers(source: ParsedFile, value: cst.BaseExpression) -> list[codemods.Edit]:
    """The lists and dicts that `value` holds, at any depth, or is given later in its function."""
    edits = []
    for item in _items(source, value):
        inner = source.value_of(item) or item
        if kind := codemods.container_kind(source, inner):
            edits += codemods.wrap_in_container(source, inner, f"Module{kind}") + _wrap_inner_containers(
                source, inner
            )
    return list(dict.fromkeys(edits))


def _items(source: ParsedFile, value: cst.BaseExpression) -> Iterator[cst.BaseExpression]:
    if isinstance(value, cst.ListComp | cst.DictComp):
        yield value.elt if isinstance(value, cst.ListComp) else value.value
    elif isinstance(value, cst.List | cst.Tuple | cst.Dict):
        yield from (each.value for each in value.elements if isinstance(each, cst.Element | cst.DictElement))
    assignment = source.parent(value)
    if not isinstance(assignment, cst.Assign | cst.AnnAssign):
        return
    name = codemods.syntax.path_text(
        (assignment.targets[0] if isinstance(assignment, cst.Assign) else assignment).target
    )
    stored = []
    for call in source.search(source.scope_of(value), cst.Call, mentioning=name):
        if codemods.syntax.path_text(call.func) == f"{name}.append":
            stored += [argument.value for argument in call.args]
    for each in source.search(source.scope_of(value), cst.Assign, mentioning=name):
        if (
            isinstance(target := each.targets[0].target, cst.Subscript)
            and codemods.syntax.path_text(target.value) == name
        ):
            stored.append(each.value)
    yield from (each for each in stored if name and codemods.syntax.path_text(each) != name)
