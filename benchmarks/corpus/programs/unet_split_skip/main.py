import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

if torch.cuda.device_count() >= 2:
    FIRST, SECOND = torch.device("cuda:0"), torch.device("cuda:1")
else:
    FIRST = SECOND = torch.device("cpu")


class SplitUNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem = nn.Conv1d(1, 6, 3, padding=1).to(FIRST)
        self.coarse = nn.Conv1d(6, 1, 1).to(FIRST)
        self.middle = nn.Conv1d(6, 6, 3, padding=1).to(SECOND)
        self.decoder = nn.Conv1d(12, 1, 3, padding=1).to(SECOND)

    def encode(self, x):
        skip = torch.tanh(self.stem(x.to(FIRST)))
        return skip, F.avg_pool1d(skip, 2).to(SECOND)

    def forward(self, x, coarse_only=False):
        skip, low = self.encode(x)
        if coarse_only:
            return self.coarse(skip)
        up = F.interpolate(F.relu(self.middle(low)), scale_factor=2)
        return self.decoder(torch.cat([up, skip], dim=1))


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--coarse-only", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    clean = torch.sin(torch.linspace(0, 6, 32) + 6 * torch.rand(8, 1, 1))
    noisy = clean + 0.2 * torch.randn_like(clean)
    net = SplitUNet()
    opt = torch.optim.Adam(net.parameters(), lr=0.03)
    for _ in range(30):
        out = net(noisy, args.coarse_only)
        loss = F.mse_loss(out, clean.to(out.device))
        opt.zero_grad()
        loss.backward()
        opt.step()
    assert loss.item() < 0.08
    print("ok")


if __name__ == "__main__":
    main()
