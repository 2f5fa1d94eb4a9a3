import sys

import torch

from normalize import ObsNormalizer

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
policy = torch.nn.Linear(2, 3).to(device)
norm = ObsNormalizer(2)
history = []
for step in range(4):
    obs = (torch.randn(8, 2) + torch.tensor([1e4, 0.0])).to(device)
    history += obs.tolist()
    norm.update(obs)
    actions = policy(norm(obs)).argmax(1)
if "--sanity" in sys.argv:
    want = torch.tensor(history, dtype=torch.float64)[:, 0].std(correction=0).item()
    assert abs(norm.moments()[1][0].item() - want) < 1e-4
print("ok")
