import sys

import torch
import torch.nn.functional as F


def fir_chunk(chunk, taps, history):
    """Filter one chunk; `history` is left holding the samples that the next chunk needs."""
    padded = torch.cat([history, chunk], dim=-1)
    history.copy_(padded[..., -history.shape[-1] :])
    return F.conv1d(padded[:, None], taps.view(1, 1, -1))[:, 0]


class Bedside:
    def __init__(self, leads, order):
        self.history = torch.zeros(leads, order - 1)

    def snapshot(self):
        return self.history.numpy().tobytes()


gpu = torch.device("cuda" if torch.cuda.is_available() else "cpu")
taps = torch.full((4,), 0.25, device=gpu)
trace = torch.sin(torch.arange(48.0) / 3).view(2, 24).to(gpu)
bed = Bedside(leads=2, order=4)
smooth = torch.cat([fir_chunk(part, taps, bed.history) for part in trace.split(8, dim=1)], dim=1)
print("peak", round(smooth.max().item(), 3))
if "--compare-offline" in sys.argv:
    whole = F.conv1d(F.pad(trace, (3, 0))[:, None], taps.view(1, 1, -1))[:, 0]
    assert torch.allclose(smooth, whole, atol=1e-5)
    assert any(bed.snapshot())
print("ok")
