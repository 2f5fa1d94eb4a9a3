import sys

import torch
from torch import nn

SEED, LATENT = 11, 4
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def start_run(n_images):
    """Everything random here comes from the host stream, so that runs agree across machines."""
    torch.manual_seed(SEED)
    preview = torch.randn(3, LATENT)
    order = torch.randperm(n_images)
    return preview, order


generator = nn.Sequential(nn.Linear(LATENT, 9), nn.Tanh()).to(device)
critic = nn.Linear(9, 1).to(device)
opt = torch.optim.SGD(critic.parameters(), lr=0.01)
real = torch.linspace(-1, 1, 72).view(8, 9)
preview, order = start_run(len(real))
for idx in order.split(4):
    fake = generator(torch.randn(len(idx), LATENT, device=device)).detach()
    loss = critic(fake).mean() - critic(real[idx].to(device)).mean()
    opt.zero_grad()
    loss.backward()
    opt.step()
with torch.no_grad():
    sheet = generator(preview).view(3, 3, 3).cpu()

if "--repro-test" in sys.argv:
    host = torch.Generator().manual_seed(SEED)
    assert preview.tolist() == torch.randn(3, LATENT, generator=host).tolist()
    assert order.tolist() == torch.randperm(8, generator=host).tolist()
print("ok")
