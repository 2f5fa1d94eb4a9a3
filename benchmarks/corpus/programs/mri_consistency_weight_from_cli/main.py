import argparse

import torch
from torch import nn


def trust_profile(lines):
    """Central k-space lines have the best SNR."""
    return 1.0 - torch.fft.fftfreq(lines).abs()


class Cascade(nn.Module):
    def __init__(self):
        super().__init__()
        self.denoise = nn.Conv2d(2, 2, 3, padding=1)

    def forward(self, kspace, sampled, trust):
        image = torch.view_as_real(torch.fft.ifft2(kspace)).permute(0, 3, 1, 2)
        image = self.denoise(image).permute(0, 2, 3, 1).contiguous()
        guess = torch.fft.fft2(torch.view_as_complex(image))
        blended = guess + trust * (kspace - guess)
        return torch.where(sampled, blended, guess)


def main():
    cli = argparse.ArgumentParser()
    cli.add_argument("--trust", type=float, help="one weight for all lines, instead of the profile")
    args = cli.parse_args()
    device = "cuda" if torch.cuda.is_available() else "cpu"
    sampled = (torch.arange(8) % 2 == 0).to(device)
    kspace = torch.randn(1, 8, 8, dtype=torch.complex64).to(device) * sampled
    trust = trust_profile(8) if args.trust is None else args.trust
    filled = Cascade().to(device)(kspace, sampled, trust)
    print("energy", round(filled.abs().sum().item(), 2))
    print("ok")


main()
