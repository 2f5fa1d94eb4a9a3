import torch
from torch import nn

from session import Session

torch.manual_seed(0)
network, batch = nn.Linear(3, 2), torch.randn(4, 3)
expected = network(batch).detach()

for backend in ["cpu", "npu_sim"] + ["cuda"] * torch.cuda.is_available():
    assert torch.allclose(Session(network, backend).run(features=batch).cpu(), expected, atol=1e-4)

if torch.cuda.is_available():
    refused = False
    try:
        Session(network, "npu_sim").run(features=batch.cuda())
    except AssertionError:
        refused = True
    assert refused
print("ok")
