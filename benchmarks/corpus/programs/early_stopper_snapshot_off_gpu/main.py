import sys

import torch
from torch import nn


class KeepBest:
    """Remembers the best weights without spending GPU memory on them."""

    def __init__(self):
        self.score, self.weights = float("inf"), None

    def observe(self, model, score):
        if score < self.score:
            self.score = score
            self.weights = {k: v.to("cpu", copy=True) for k, v in model.state_dict().items()}

    def distance(self, model):
        live = model.state_dict()
        return sum((live[k] - best).abs().sum().item() for k, best in self.weights.items())

    def restore(self, model):
        model.load_state_dict(self.weights)


device = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Linear(2, 1).to(device)
nn.init.zeros_(model.weight)
keeper = KeepBest()
for validation_loss in (0.9, 0.4, 0.6, 0.8):
    with torch.no_grad():
        model.weight += 1
    keeper.observe(model, validation_loss)
    print("drift from best", keeper.distance(model))
keeper.restore(model)
if "--verify-best" in sys.argv:
    assert model.weight.tolist() == [[2.0, 2.0]]
    assert not any(w.is_cuda for w in keeper.weights.values())
print("ok")
