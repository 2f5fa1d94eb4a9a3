from functools import partial

import torch
import torch.nn.functional as F
from torch import nn


class BandSeparator(nn.Module):
    def __init__(self, n_fft=16, bands=3):
        super().__init__()
        self.n_fft, self.bands = n_fft, bands
        self.make_window = partial(torch.hann_window, n_fft)
        self.band_gains = nn.Linear(n_fft // 2 + 1, bands)

    @property
    def device(self):
        return next(self.parameters()).device

    def forward(self, mixture, target):
        window = self.make_window(device=self.device)
        heard, wanted = (torch.stft(x, self.n_fft, window=window, return_complex=True).abs().mT for x in (mixture, target))
        bins = heard.shape[-1]
        band_of_bin = torch.arange(bins, device=self.device) * self.bands // bins
        mask = self.band_gains(heard).sigmoid().index_select(-1, band_of_bin)
        return F.l1_loss(heard * mask, wanted)[None]
