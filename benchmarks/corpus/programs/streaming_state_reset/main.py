import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class StreamingDenoiser(nn.Module):
    def __init__(self, taps=5):
        super().__init__()
        self.context = taps - 1
        self.conv = nn.Conv1d(1, 1, taps)
        self.reset()

    def reset(self):
        self.tail = torch.zeros(1, 1, self.context)

    def forward(self, audio):
        return self.conv(F.pad(audio, (self.context, 0)))

    def push(self, chunk):
        window = torch.cat([self.tail, chunk], dim=-1)
        self.tail = window[..., -self.context:]
        return self.conv(window)


@torch.no_grad()
def stream(model, audio, hop=16):
    model.reset()
    return torch.cat([model.push(chunk) for chunk in audio.split(hop, dim=-1)], dim=-1)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--edge", action="store_true", help="stream as the handset does")
    args = parser.parse_args()
    torch.manual_seed(0)
    clean = torch.sin(torch.arange(128) / 5).view(1, 1, -1).to(DEVICE)
    noisy = clean + 0.2 * torch.randn_like(clean)
    model = StreamingDenoiser().to(DEVICE)
    opt = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(20):
        opt.zero_grad()
        F.mse_loss(model(noisy), clean).backward()
        opt.step()
    if args.edge:
        model, noisy = model.cpu(), noisy.cpu()
    for take in (noisy, noisy.flip(-1)):
        assert torch.allclose(stream(model, take), model(take), atol=1e-2)
    print("ok")


if __name__ == "__main__":
    main()
