import argparse
import tempfile

import torch
from transformers import AutoModelForCausalLM, LlamaConfig, LlamaForCausalLM

from attribution import load_explainer

parser = argparse.ArgumentParser()
parser.add_argument("--whole", action="store_true", help="the model fits on the GPU")
args = parser.parse_args()

torch.manual_seed(0)
config = LlamaConfig(
    vocab_size=20, hidden_size=16, intermediate_size=16, num_hidden_layers=2, num_attention_heads=2, initializer_range=0.3
)
original, ids = LlamaForCausalLM(config), [4, 9, 2, 7]
placement = {name: 0 for name in ("model.embed_tokens", "model.rotary_emb", "model.layers.0", "model.norm", "lm_head")}
placement["model.layers.1"] = "cpu"

with tempfile.TemporaryDirectory() as folder:
    original.save_pretrained(folder)
    model = AutoModelForCausalLM.from_pretrained(folder, device_map=None if args.whole else placement)
    scores = load_explainer(model, "occlusion").attribute(ids)

assert model.lm_head.weight.is_cuda
assert model.model.layers[1].mlp.up_proj.weight.is_cuda == args.whole
assert torch.allclose(scores, load_explainer(original, "occlusion", device="cpu").attribute(ids), atol=1e-3)
print("ok")
