from types import SimpleNamespace

import torch

PRESETS = {
    "fan": SimpleNamespace(context=6, outputs=3, level=torch.linspace(0.1, 0.9, 3)),
    "median": SimpleNamespace(context=6, outputs=1, level=0.5),
}
