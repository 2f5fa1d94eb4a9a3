"""A tensor is moved under a new name, and the old name is used.

The fix uses the moved copy, provided that neither tensor has changed since it was made.
"""

from collections.abc import Iterator

import libcst as cst

from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.diagnosis.uses import Use, uses
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.INTENT
SAFETY = "safe"
EXAMPLE = """
front, back = nn.Linear(4, 4).to("cuda:0"), nn.Linear(4, 2).to("cuda:1")
hidden = front(torch.randn(3, 4, device="cuda:0"))
moved = hidden.to("cuda:1")
-back(hidden)
+back(moved)
"""


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if symptom.operand.is_written:
        return
    for use in uses(symptom):
        source, stale = use.site.source, use.variable
        copies = [
            set(operand.twins[use.depth]) for _, operand in symptom.cases if use.depth < len(operand.twins)
        ]
        reads = [*codemods.syntax.uses_of(source, stale, use.written.node)]
        for copy in sorted(set.intersection(*copies)) if copies and reads else ():
            binding = use.site.bindings.get(copy)
            if binding and binding.device == symptom.target and _is_fresh(use, stale, copy):
                edits = [edit for node in reads for edit in codemods.splice.replace(source, node, copy)]
                yield Proposal(
                    f"`{stale}` is on {symptom.operand.device}; its copy on {symptom.target} is `{copy}`",
                    Rewrite(use.site, f"Use `{copy}`", edits),
                )


def _is_fresh(use: Use, stale: str, copy: str) -> bool:
    """Whether the source says, for every execution, what the trace saw in one."""
    source, at = use.site.source, use.site.node
    defined = source.definition(copy, at)
    moved = codemods.syntax.receiver(defined.value) if defined else None
    if defined is None or moved is None or codemods.syntax.path_text(moved) != stale:
        return False
    loops = [each for each in source.ancestors(at) if isinstance(each, cst.For | cst.While)]
    repeated = [loop for loop in loops if not source.contains(loop, defined.node)]
    start, end = (
        source.span(defined.node)[1],
        source.span(repeated[-1])[1] if repeated else source.span(source.statement(at))[0],
    )
    scope = source.scope_of(at)
    return not any(
        source.is_assigned(name, scope, (start, end)) or source.is_written_in_place(name, scope, (start, end))
        for name in (stale, copy)
    )
