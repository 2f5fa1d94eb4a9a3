import argparse

import torch
from torch import nn

from encoders import ENCODERS

parser = argparse.ArgumentParser()
parser.add_argument("--encoder", choices=sorted(ENCODERS), default="conv")
args = parser.parse_args()
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def collate(utterances):
    lengths = torch.tensor([len(u) for u in utterances])
    return nn.utils.rnn.pad_sequence(utterances, batch_first=True), lengths


encoder = ENCODERS[args.encoder](5).to(device)
feats, lengths = collate([torch.randn(n, 5) for n in (7, 5, 2)])
feats = feats.to(device)
summary = encoder(feats, lengths)
assert summary.shape == (3, 5)
print("ok")
