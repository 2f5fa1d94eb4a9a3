"""A `DataLoader` has workers, and its data is on the GPU or needs a model that is.

Forked workers cannot use CUDA, so the fix loads in the main process. It is unsafe because random
augmentations then draw other numbers, and loading no longer overlaps with training.
"""

import re
from collections.abc import Iterator

from devfix.analysis.workspace import Site
from devfix.common.bundled import codemods
from devfix.diagnosis.symptoms import Symptom
from devfix.fixes.proposal import Proposal, Rank, Rewrite

RANK = Rank.FALLBACK
SAFETY = "unsafe"
ERRORS = ("fork", "inherited")
EXAMPLE = """
encoder = nn.Linear(4, 2).to("cuda:0").requires_grad_(False)

def collate(rows):
    return encoder(torch.stack(rows).to("cuda:0"))

-loader = torch.utils.data.DataLoader(list(torch.ones(4, 4)), 2, num_workers=1, collate_fn=collate)
+loader = torch.utils.data.DataLoader(list(torch.ones(4, 4)), 2, num_workers=0, collate_fn=collate)
for batch in loader:
    batch.sum()
"""
_MESSAGE = "a DataLoader's worker is forked, and cannot use the GPU"
_NEED_WORKERS = ("persistent_workers", "prefetch_factor", "pin_memory", "timeout", "multiprocessing_context")
splice, syntax = codemods.splice, codemods.syntax


def propose(symptom: Symptom) -> Iterator[Proposal]:
    if "loader" not in symptom.error.facts:
        return
    site = symptom.evidence.site_in(symptom.error.span)
    if site and site.call and (workers := syntax.keyword(site.call, "num_workers")) and not _prepares(site):
        edits = splice.replace(site.source, workers.value, "0")
        for given in filter(None, (syntax.keyword(site.call, each) for each in _NEED_WORKERS)):
            edits += splice.remove_argument(site.source, site.call, given)
        yield Proposal(_MESSAGE, Rewrite(site, "Load in the main process", edits))
    yield Proposal(
        _MESSAGE,
        choices=(
            "Keep the data set on the CPU, and move each batch in the loop that takes it.",
            'Give the loader `num_workers=0`, or `multiprocessing_context="spawn"`.',
        ),
    )


def _prepares(site: Site) -> bool:
    """Whether a `worker_init_fn` may do more than seed. With no workers it is never called."""
    given = syntax.keyword(site.call, "worker_init_fn") if site.call else None
    return given is not None and not re.search(r"seed|^None$", site.source.code(given.value))
