import os
import tempfile

import torch
from transformers import LlamaConfig, LlamaForCausalLM

from loading import load_for_serving

torch.manual_seed(0)
device = "cuda:0" if torch.cuda.is_available() else "cpu"
config = LlamaConfig(
    vocab_size=24, hidden_size=16, intermediate_size=16, num_hidden_layers=1, num_attention_heads=2, initializer_range=0.4
)
trained, prompt = LlamaForCausalLM(config).eval(), torch.arange(3, 12)[None]

with tempfile.TemporaryDirectory() as folder:
    config.save_pretrained(folder)
    torch.save(trained.state_dict(), os.path.join(folder, "weights.bin"))
    model = load_for_serving(folder, device)

assert {t.device for t in (*model.parameters(), *model.buffers())} == {torch.device(device)}
with torch.no_grad():
    assert torch.allclose(model(prompt.to(device)).logits.cpu(), trained(prompt).logits, atol=1e-3)
print("ok")
