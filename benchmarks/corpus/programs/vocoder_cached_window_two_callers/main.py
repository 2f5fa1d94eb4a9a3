import sys

import torch
from torch import nn

from dsp import DEVICE, log_spectrum


class Recordings(torch.utils.data.Dataset):
    def __init__(self, with_features):
        self.waves = torch.randn(4, 64)
        self.with_features = with_features

    def __len__(self):
        return len(self.waves)

    def __getitem__(self, i):
        return log_spectrum(self.waves[i], 16) if self.with_features else self.waves[i]


if "--extract" in sys.argv:
    print([item.numpy().shape for item in Recordings(with_features=True)])
else:
    postnet = nn.Conv1d(1, 1, 5, padding=2).to(DEVICE)
    for wave in torch.utils.data.DataLoader(Recordings(with_features=False), batch_size=2):
        wave = wave.to(DEVICE)
        made = postnet(wave[:, None])[:, 0]
        sum((log_spectrum(made, n) - log_spectrum(wave, n)).abs().mean() for n in (8, 16)).backward()
print("ok")
