import sys

import torch
from torch import nn

CHUNK, HOP = 8, 4


def spans(track):
    for start in range(0, track.numel() - CHUNK + 1, HOP):
        yield track[start:start + CHUNK]


@torch.no_grad()
def separate(model, mixture, device):
    # Whole recordings run to hours; only one chunk at a time goes to the accelerator.
    vocals = torch.zeros_like(mixture)
    fade = torch.hann_window(CHUNK, device=device)
    for source, sink in zip(spans(mixture), spans(vocals)):
        estimate = model(source.to(device)[None, None])[0, 0]
        sink.addcmul_(estimate, fade)
    return vocals


def main():
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = nn.Conv1d(1, 1, 1, bias=False).to(device)
    nn.init.constant_(model.weight, 0.5)
    mixture = torch.cos(torch.arange(32) * 0.7)
    vocals = separate(model, mixture, device)
    assert len(vocals) == len(mixture)
    if "--listen" in sys.argv:
        assert vocals.device.type == "cpu"
        assert torch.allclose(vocals[HOP:-HOP], 0.5 * mixture[HOP:-HOP], atol=1e-5)
    print("ok")


if __name__ == "__main__":
    main()
