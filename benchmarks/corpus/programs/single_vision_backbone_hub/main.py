import os
import tempfile

import torch
from safetensors.torch import save_file

from hub import load_backbone, small_backbone

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
released, patches = small_backbone().eval(), torch.randn(2, 5, 6)

with tempfile.TemporaryDirectory() as folder:
    path = os.path.join(folder, "small.safetensors")
    save_file(released.state_dict(), path)
    model = load_backbone(path, device)

assert [round(block.skip_rate, 4) for block in model.blocks] == [0.0, 0.1, 0.2]
assert all(p.device.type == device for p in model.parameters())
assert torch.allclose(model(patches.to(device)).cpu(), released(patches), atol=1e-4)
print("ok")
