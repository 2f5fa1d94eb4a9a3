import torch
from safetensors.torch import load_file

from backbone import PatchEncoder


def small_backbone():
    return PatchEncoder(patch_size=6, width=8, depth=3, max_skip_rate=0.2)


def load_backbone(path, device):
    with torch.device("meta"):
        model = small_backbone()
    model.load_state_dict(load_file(path), assign=True)
    return model.to(device).eval()
