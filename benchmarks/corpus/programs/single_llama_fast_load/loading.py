import os

import torch
from transformers import LlamaConfig, LlamaForCausalLM


def skeleton(config):
    """The architecture, without the time and memory that random weights cost."""
    with torch.device("meta"):
        return LlamaForCausalLM(config)


def load_for_serving(folder, device):
    model = skeleton(LlamaConfig.from_pretrained(folder))
    weights = torch.load(os.path.join(folder, "weights.bin"), map_location="cpu")
    model.load_state_dict(weights, assign=True)
    model.to(device)
    return model.eval()
