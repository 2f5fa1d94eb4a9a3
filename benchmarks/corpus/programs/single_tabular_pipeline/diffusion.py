import torch
import torch.nn.functional as F
from torch import nn


def make_denoiser(columns):
    return nn.Sequential(nn.Linear(columns, 8), nn.SiLU(), nn.Linear(8, columns))


def fit(denoiser, table, steps, device):
    denoiser.to(device)
    clean = table.to(device)
    optimizer = torch.optim.Adam(denoiser.parameters(), lr=0.05)
    losses = []
    for _ in range(steps):
        loss = F.mse_loss(denoiser(clean + 0.3 * torch.randn_like(clean)), clean)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
    return losses


@torch.no_grad()
def sample(denoiser, rows, columns, device=torch.device("cuda:1")):
    denoiser.to(device)
    x = torch.randn(rows, columns, device=device)
    for _ in range(3):
        x = x.lerp(denoiser(x), 0.5)
    return x.cpu()
