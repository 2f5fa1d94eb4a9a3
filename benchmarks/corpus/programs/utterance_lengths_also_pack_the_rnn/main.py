import argparse

import torch
from torch.nn.utils.rnn import pad_sequence

from encoders import ENCODERS, masked_mean


def collate(clips, device):
    lengths = torch.tensor([len(clip) for clip in clips])
    return pad_sequence(clips, batch_first=True).to(device), lengths


parser = argparse.ArgumentParser()
parser.add_argument("--encoder", choices=sorted(ENCODERS), default="gru")
args = parser.parse_args()
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
encoder = ENCODERS[args.encoder]().to(device)
frames, lengths = collate([torch.randn(n, 5) for n in (7, 4, 2)], device)
voiceprints = masked_mean(encoder(frames, lengths), lengths)
assert voiceprints.shape == (3, 6)
print("ok")
