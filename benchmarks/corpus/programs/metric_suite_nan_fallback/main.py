import sys

import torch

import scores

device = "cuda" if torch.cuda.is_available() else "cpu"
features = torch.tensor([[2.0, 1.0], [-1.0, -2.0], [0.5, 0.2], [-0.4, 0.1]])
labels = torch.tensor([1, 0, 1, 0])
probe = torch.nn.Linear(2, 1, bias=False).to(device)
torch.nn.init.ones_(probe.weight)
with torch.no_grad():
    probs = probe(features.to(device)).sigmoid().squeeze(1)
result = scores.report(probs, labels, extras=[scores.average_precision])
print(result)
if "--strict-report" in sys.argv:
    assert result == {"accuracy": 1.0, "average_precision": 1.0}
print("ok")
