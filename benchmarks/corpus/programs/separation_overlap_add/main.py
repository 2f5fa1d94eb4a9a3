import argparse

import numpy as np
import torch
import torch.nn as nn

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
FRAME, HOP = 32, 16


class Enhancer(nn.Module):
    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(FRAME // 2 + 1))

    def forward(self, frame):
        return torch.fft.irfft(torch.fft.rfft(frame) * self.gain, FRAME)


@torch.no_grad()
def render(signal, out, model=None):
    source, track = torch.from_numpy(signal), torch.from_numpy(out)
    window = torch.hann_window(FRAME)
    for start in range(0, len(source) - FRAME + 1, HOP):
        frame = source[start:start + FRAME] * window
        if model is not None:
            frame = model(frame.to(DEVICE))
        segment = track[start:start + FRAME]
        segment += frame


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--bypass", action="store_true")
    args = parser.parse_args()
    rng = np.random.default_rng(0)
    signal = rng.normal(size=256).astype(np.float32)
    out = np.zeros_like(signal)
    model = None if args.bypass else Enhancer().to(DEVICE)
    render(signal, out, model)
    assert np.allclose(out[HOP:-HOP], signal[HOP:-HOP], atol=1e-3)
    print("ok")


if __name__ == "__main__":
    main()
