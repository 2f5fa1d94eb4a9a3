"""A batch, or one field of it, is never moved.

The fix moves it once, where its siblings are moved and in the same way. The data set stays on the CPU.
"""

import re
from collections.abc import Iterator

import libcst as cst

from devfix.bundled import codemods
from devfix.diagnosis import story
from devfix.diagnosis.batches import comes_from_loop, is_host_data, sibling_moves
from devfix.diagnosis.evidence import Symptom
from devfix.diagnosis.proposal import Proposal, Rank, Rewrite
from devfix.diagnosis.transfers import at_variable, uses
from devfix.diagnosis.workspace import Site

RANK = Rank.BATCH
SAFETY = "safe"
EXAMPLE = """
device = torch.device("cuda:0")
model = nn.Linear(4, 3).to(device)
data = torch.utils.data.TensorDataset(torch.randn(8, 4), torch.randint(3, (8,)))
for batch in torch.utils.data.DataLoader(data, batch_size=4):
    x = batch[0].to(device, non_blocking=True)
-    labels = batch[1]
+    labels = batch[1].to(device, non_blocking=True)
    F.cross_entropy(model(x), labels)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    operand = symptom.operand
    if (
        operand.device != "cpu"
        or operand.holders
        or operand.is_written
        or symptom.mismatch.kind != "operands"
    ):
        return
    siblings = sibling_moves(symptom)
    name = next((f"`{use.variable}`" for use in uses(symptom) if use.variable), story.name_of(symptom))
    message = f"{name} is part of a batch that is needed on {symptom.target}, and is never moved"
    for sibling in siblings:
        yield from (Proposal(message, rewrite) for rewrite in _beside(symptom, sibling))
    for use in uses(symptom) if is_host_data(symptom) else ():
        near = [each for each in siblings if each.shares_scope(use.site)]
        device, suffix = (
            _imitation(min(near, key=lambda each: abs(each.location.line - use.site.location.line)))
            if near
            else ("", "")
        )
        if use.variable and (near or comes_from_loop(use)):
            yield from (
                Proposal(message, rewrite)
                for rewrite in at_variable(use, (device,) if device else (), suffix)
            )


def _beside(symptom: Symptom, sibling: Site) -> Iterator[Rewrite]:
    """The sibling is moved by code that rebuilds the batch, and that skips this field."""
    paths = [name for names in symptom.operand.names for name in names[:1]]
    paths += [use.variable for use in uses(symptom) if use.variable]
    fields = {word for path in paths for word in re.findall(r"\w+", path)[-1:]}
    source, suffix = sibling.source, _imitation(sibling)[1]
    holder = source.parent(sibling.node)
    display = source.parent(holder) if isinstance(holder, cst.Arg | cst.DictElement | cst.Element) else None
    is_rebuild = isinstance(
        source.parent(display) if display else None, cst.Return | cst.Assign
    ) and not _is_at_use(symptom, sibling)
    for other in source.children(display) if display and suffix and is_rebuild else ():
        if isinstance(other, cst.Arg | cst.DictElement | cst.Element):
            text = codemods.syntax.path_text(other.value)
            if fields & set(re.findall(r"\w+", text)[-1:]):
                yield Rewrite(
                    sibling,
                    f"Move `{text}` with its siblings",
                    codemods.transfer.append(source, other.value, suffix),
                )
    for path in paths:
        container = "list" if re.search(r"\[\d+\]$", path) else "dict" if path.endswith("']") else ""
        if container and sibling.call:
            edits = codemods.add_container_branch(source, sibling.call, container)
            yield Rewrite(sibling, f"Make `{sibling.function}` look inside a {container}", edits)


def _is_at_use(symptom: Symptom, sibling: Site) -> bool:
    sites = (symptom.site(depth) for depth in range(len(symptom.mismatch.frames)))
    return any(site and site.source.contains(site.node, sibling.node) for site in sites)


def _imitation(sibling: Site) -> tuple[str, str]:
    """The sibling's device expression, and its transfer if that changes nothing else."""
    call, moved = sibling.call, codemods.syntax.receiver(sibling.call)
    if call is None or moved is None:
        return "", ""
    named = codemods.syntax.device_argument(sibling.source, call)
    others = [
        arg
        for arg in call.args
        if arg.value is not named and not (arg.keyword and arg.keyword.value == "non_blocking")
    ]
    suffix = sibling.source.text[sibling.source.outer_span(moved)[1] : sibling.source.span(call)[1]]
    is_plain = (
        not others
        and "\n" not in suffix
        and (named is None or codemods.syntax.is_repeatable(sibling.source, named))
    )
    return codemods.syntax.path_text(named) if named else "", suffix if is_plain else ""
