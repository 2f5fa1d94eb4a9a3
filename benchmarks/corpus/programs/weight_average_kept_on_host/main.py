import sys

import torch
from torch import nn


class HostAverage:
    """Exponential average of the weights that takes no accelerator memory."""

    def __init__(self, model, decay):
        self.decay = decay
        self.shadow = [p.detach().to("cpu", copy=True) for p in model.parameters()]

    @torch.no_grad()
    def update(self, model):
        for mean, live in zip(self.shadow, model.parameters()):
            mean.lerp_(live, 1 - self.decay)


device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
torch.manual_seed(2)
velocity = nn.Linear(3, 3).to(device)
average = HostAverage(velocity, decay=0.5)
optimizer = torch.optim.SGD(velocity.parameters(), lr=0.3)
biases = [velocity.bias.tolist()]
for step in range(2):
    data, noise = torch.ones(4, 3, device=device), torch.randn(4, 3, device=device)
    loss = (velocity(0.5 * (data + noise)) - (data - noise)).square().mean()
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
    average.update(velocity)
    biases.append(velocity.bias.tolist())

if "--check-average" in sys.argv:
    assert all(mean.device.type == "cpu" for mean in average.shadow)
    assert torch.allclose(average.shadow[1], torch.tensor([0.25, 0.25, 0.5]) @ torch.tensor(biases), atol=1e-6)
print("ok")
