import torch

_PLANS = {}


def derivative(u):
    n = u.shape[-1]
    if n not in _PLANS:
        _PLANS[n] = 1j * torch.fft.rfftfreq(n, d=1 / n)
    spectrum = torch.fft.rfft(u) * _PLANS[n]
    return torch.fft.irfft(spectrum, n=n)
