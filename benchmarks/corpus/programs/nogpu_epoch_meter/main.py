import torch
from torch import nn

from engine import Engine

torch.manual_seed(0)
fingerprints = torch.randn(16, 6)
solubility = fingerprints[:, :2].sum(1, keepdim=True)
batches = list(zip(fingerprints.split(8), solubility.split(8)))

gpus = [0] if torch.cuda.is_available() else None
engine = Engine(nn.Linear(6, 1), batches, gpus=gpus)
engine.train(epochs=3)

history = engine.meter.history
assert [row["epoch"] for row in history] == [0, 1, 2]
assert history[-1]["mse"] < history[0]["mse"]
assert not gpus or all("peak_mib" in row for row in history)
print("ok")
