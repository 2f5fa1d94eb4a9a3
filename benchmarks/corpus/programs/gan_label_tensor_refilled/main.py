import sys
from functools import partial

import torch
import torch.nn.functional as F
from torch import nn

BATCH, REAL, FAKE = 4, 0.9, 0.0
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
generator = nn.Linear(3, 2).to(device)
discriminator = nn.Linear(2, 1).to(device)
nn.init.zeros_(discriminator.weight)
nn.init.zeros_(discriminator.bias)

label = torch.full((BATCH, 1), REAL)
adversarial = partial(F.binary_cross_entropy_with_logits, target=label)


def discriminator_pass(real):
    discriminator.zero_grad()
    label.fill_(REAL)
    adversarial(discriminator(real)).backward()
    label.fill_(FAKE)
    fake = generator(torch.randn(BATCH, 3, device=device)).detach()
    adversarial(discriminator(fake)).backward()


for _ in range(2):
    discriminator_pass(torch.randn(BATCH, 2, device=device))
if "--trace-targets" in sys.argv:
    assert abs(discriminator.bias.grad.item() - 0.1) < 1e-5, discriminator.bias.grad
print("ok")
