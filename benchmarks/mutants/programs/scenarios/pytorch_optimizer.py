import pytorch_optimizer
import torch
from torch import nn

from scenarios import Scenarios

scenarios = Scenarios(pytorch_optimizer)

# A few need a closure, a model or parameter groups. They fail on the CPU too, and so are left out.
for name in pytorch_optimizer.get_supported_optimizers():

    def train(device, name=name):
        model = nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 2)).to(device)
        optimizer = pytorch_optimizer.load_optimizer(name)(model.parameters())
        inputs = torch.rand(5, 4).to(device)
        for _ in range(3):
            optimizer.zero_grad()
            model(inputs).square().mean().backward()
            optimizer.step()
        return list(model.parameters())

    scenarios.add(train, name)
