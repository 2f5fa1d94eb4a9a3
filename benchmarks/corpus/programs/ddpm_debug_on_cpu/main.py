import argparse
import math

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
T = 50
BETAS = torch.linspace(1e-3, 0.2, T)
ALPHA_BAR = torch.cumprod(1 - BETAS, 0)


class Denoiser(nn.Module):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(3, 32), nn.SiLU(), nn.Linear(32, 2))

    def forward(self, x, t):
        return self.net(torch.cat([x, t[:, None] / T], dim=1))


def q_sample(x0, t, noise):
    a = ALPHA_BAR.gather(0, t)[:, None]
    return a.sqrt() * x0 + (1 - a).sqrt() * noise


def train(steps, device):
    model = Denoiser().to(device)
    opt = torch.optim.AdamW(model.parameters(), lr=0.02)
    history = []
    for _ in range(steps):
        angle = torch.rand(128, device=device) * 2 * math.pi
        x0 = torch.stack([angle.cos(), angle.sin()], 1)
        t = torch.randint(T, (len(x0),), device=device)
        noise = torch.randn_like(x0)
        loss = F.mse_loss(model(q_sample(x0, t, noise), t), noise)
        opt.zero_grad()
        loss.backward()
        opt.step()
        history.append(loss.item())
    return history


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--debug", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    history = train(40, "cpu") if args.debug else train(80, DEVICE)
    tail = sum(history[-10:]) / 10
    print(f"loss {tail:.3f}")
    assert tail < 0.6
    print("ok")


if __name__ == "__main__":
    main()
