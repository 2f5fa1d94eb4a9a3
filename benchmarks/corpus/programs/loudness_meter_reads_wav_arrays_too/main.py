import sys

import numpy as np
import torch
from torch import nn


def loudness_db(wave):
    samples = np.asarray(wave, dtype=np.float64)
    return 10 * np.log10(np.mean(samples**2) + 1e-12)


def read_pcm(raw):
    return np.frombuffer(raw, dtype="<i2") / 32768.0


def scan():
    corpus = [np.full(16, level, dtype="<i2").tobytes() for level in (300, 9000)]
    return [loudness_db(read_pcm(raw)) for raw in corpus]


@torch.no_grad()
def synth():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    vocoder = nn.Sequential(nn.ConvTranspose1d(4, 1, 4, stride=4), nn.Tanh()).to(device)
    waves = vocoder(torch.randn(2, 4, 5, device=device))
    return [loudness_db(wave) for wave in waves]


if __name__ == "__main__":
    command = scan if sys.argv[1] == "scan" else synth
    levels = command()
    assert len(levels) == 2 and max(levels) < 0
    print("ok")
