import io
import sys

import torch
from torch import nn

device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")


class Adapter(nn.Module):
    def __init__(self, width, rank=2, alpha=4.0):
        super().__init__()
        self.down = nn.Parameter(torch.rand(rank, width))
        self.up = nn.Parameter(torch.rand(width, rank))
        self.scale = alpha / rank

    def delta(self):
        return self.scale * self.up @ self.down


@torch.no_grad()
def merge(checkpoint, adapters):
    for name, adapter in adapters.items():
        weight = checkpoint[f"{name}.weight"]
        weight += adapter.delta()


torch.manual_seed(0)
checkpoint = {f"{name}.weight": torch.eye(4) for name in ("q_proj", "k_proj", "v_proj")}
adapters = nn.ModuleDict({"q_proj": Adapter(4), "v_proj": Adapter(4)}).to(device)
merge(checkpoint, adapters)
blob = io.BytesIO()
torch.save(checkpoint, blob)

if "--compare" in sys.argv:
    for name, adapter in adapters.items():
        assert torch.allclose(checkpoint[f"{name}.weight"], torch.eye(4) + adapter.delta().cpu())
print("ok")
