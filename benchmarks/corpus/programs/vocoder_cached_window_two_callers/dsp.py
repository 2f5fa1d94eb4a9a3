from functools import lru_cache

import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


@lru_cache(maxsize=None)
def window(size):
    return torch.hann_window(size)


def log_spectrum(wave, size):
    frames = wave.unfold(-1, size, size // 2) * window(size)
    return torch.fft.rfft(frames).abs().add(1e-5).log()
