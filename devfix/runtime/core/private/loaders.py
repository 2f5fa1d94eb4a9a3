"""Takes a running `DataLoader` to a later batch."""

import itertools
from collections.abc import Iterator
from typing import Any

from torch.utils import data

_MAX_SKIPPED_INDICES = 5_000_000
_CHEAP_SAMPLERS = (
    *(data.SequentialSampler, data.RandomSampler, data.SubsetRandomSampler, data.WeightedRandomSampler),
    *(data.DistributedSampler, list, tuple, range),
)
"""Any other may do real work for each index."""


def batches_taken(iterator: Any) -> int:
    return int(iterator._num_yielded)


def can_skip_batches(iterator: Any) -> bool:
    if isinstance(iterator._dataset, data.IterableDataset) or not getattr(iterator, "_in_order", True):
        return False
    sampler = _samplers(iterator)[1]
    if type(sampler) is data.SequentialSampler:
        return True
    return type(sampler) in _CHEAP_SAMPLERS and len(sampler) <= _MAX_SKIPPED_INDICES


def batches_from(iterator: Any, number: int) -> Iterator[Any]:
    """Only indices are skipped, so the batches still come from the loader's own workers and `collate_fn`."""
    taken = batches_taken(iterator)
    # Workers have been asked for a few batches in advance, and those come first.
    requested = getattr(iterator, "_send_idx", taken)
    if number > requested:
        batcher, sampler = _samplers(iterator)
        if type(sampler) is not data.SequentialSampler:
            iterator._sampler_iter = itertools.islice(iterator._sampler_iter, number - requested, None)
        elif batcher:
            indices = range(number * batcher.batch_size, len(sampler))
            iterator._sampler_iter = iter(data.BatchSampler(indices, batcher.batch_size, batcher.drop_last))
        else:
            iterator._sampler_iter = iter(range(number, len(sampler)))
    return itertools.islice(iterator, min(number, requested) - taken, None)


def _samplers(iterator: Any) -> tuple[Any, Any]:
    """The `BatchSampler`, if there is one, and what gives it the indices."""
    outer = iterator._index_sampler
    return (outer, outer.sampler) if type(outer) is data.BatchSampler else (None, outer)
