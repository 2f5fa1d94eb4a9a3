"""Long loops that check which item they ended on."""

import itertools
import time

import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, IterableDataset
from tqdm import tqdm

MANY = 10**6
model, batch = nn.Linear(2, 1).cuda(), torch.ones(2).cuda()
numbers = list(range(MANY))


class Stream(IterableDataset):
    def __len__(self):
        return MANY

    def __iter__(self):
        return iter(numbers)


def work():
    model(batch)
    time.sleep(0.01)


def last_of(items):
    for item in items:  # noqa: B007
        work()
    return item


def before_an_exit():
    for index, item in enumerate(numbers):  # noqa: B007
        if index >= MANY // 2:
            break
        work()
    return item


def with_a_test_for_the_end():
    ends = []
    for index, item in enumerate(numbers):
        work()
        if index == MANY - 1:
            ends.append(item)
    return ends


def over_a_stream():
    for item in DataLoader(Stream()):  # noqa: B007
        work()
    return item


# The first call decides the cut, and the others have the same length, so they are cut at once.
assert last_of(numbers) == MANY - 1
assert last_of(range(5, 5 + 3 * MANY, 3)) == 2 + 3 * MANY
assert last_of(tqdm(enumerate(np.arange(MANY), 1), total=MANY, disable=True)) == (MANY, MANY - 1)
assert last_of(enumerate(tqdm(tuple(numbers), disable=True))) == (MANY - 1, MANY - 1)
assert last_of(zip(itertools.count(7), numbers, range(2 * MANY), strict=False)) == (MANY + 6, *[MANY - 1] * 2)
assert last_of(DataLoader(range(3 * MANY - 1), batch_size=3)).tolist() == [3 * MANY - 3, 3 * MANY - 2]
assert last_of(DataLoader(range(2 * MANY + 1), batch_size=2, drop_last=True))[-1] == 2 * MANY - 1
index, item = last_of(enumerate(DataLoader(numbers, sampler=numbers[::-1], num_workers=1)))
assert (index, item.tolist()) == (MANY - 1, [0])
taken = [(work(), item)[1] for item in numbers]
assert taken[-1] == MANY - 1
assert before_an_exit() < MANY - 1
assert with_a_test_for_the_end() == [MANY - 1]
assert over_a_stream() < MANY - 1
