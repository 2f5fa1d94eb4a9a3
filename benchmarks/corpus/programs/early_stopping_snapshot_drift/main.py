import sys

import torch
from torch import nn


class EarlyStopping:
    def __init__(self):
        self.best_loss, self.best = float("inf"), None

    def observe(self, model, loss):
        if loss < self.best_loss:
            self.best_loss = loss
            self.best = {k: v.cpu() for k, v in model.state_dict().items()}

    def drift(self, model):
        total = 0.0
        for name, value in model.state_dict().items():
            total += (value - self.best[name]).abs().sum().item()
        return total

    def rollback(self, model):
        model.load_state_dict(self.best)


torch.manual_seed(0)
x = torch.randn(16, 3).cuda()
y = x.sum(1, keepdim=True)
model = nn.Linear(3, 1).cuda()
opt = torch.optim.SGD(model.parameters(), lr=0.1)
stopper = EarlyStopping()
for epoch, lr in enumerate([0.1, 0.1, 5.0, 5.0]):
    opt.param_groups[0]["lr"] = lr
    opt.zero_grad()
    nn.functional.mse_loss(model(x), y).backward()
    opt.step()
    stopper.observe(model, nn.functional.mse_loss(model(x), y).item())
    print(f"epoch {epoch} drift {stopper.drift(model):.3f}")
stopper.rollback(model)
if "--confirm-rollback" in sys.argv:
    assert abs(nn.functional.mse_loss(model(x), y).item() - stopper.best_loss) < 1e-5
print("ok")
