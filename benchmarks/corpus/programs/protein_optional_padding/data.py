import torch
from torch.nn.utils.rnn import pad_sequence


def sample_chain(family):
    length = int(torch.randint(6, 14, ()))
    return torch.randint(1, 11, (length,)) + 10 * family


def batches(count, crop=None, size=16):
    for _ in range(count):
        family = torch.randint(0, 2, (size,))
        chains = [sample_chain(f) for f in family.tolist()]
        if crop:
            yield torch.stack([c[:crop] for c in chains]), None, family
        else:
            residues = pad_sequence(chains, batch_first=True)
            yield residues, residues == 0, family
