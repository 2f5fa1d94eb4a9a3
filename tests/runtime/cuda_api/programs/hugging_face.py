"""Transformers' Trainer and generate, and a model that accelerate spreads over two GPUs."""

import tempfile

import torch
import torch.nn.functional as F
from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

CONFIG = LlamaConfig(
    vocab_size=32, hidden_size=16, intermediate_size=16, num_hidden_layers=2, num_attention_heads=2
)
SPLIT = {
    "model.embed_tokens": 0,
    "model.rotary_emb": 0,
    "model.layers.0": 0,
    "model.layers.1": 1,
    "model.norm": 1,
    "lm_head": 1,
}


class WeightedTrainer(Trainer):
    def compute_loss(self, model, inputs, return_outputs=False, **options):
        logits = model(input_ids=inputs["input_ids"]).logits
        weights = torch.ones(CONFIG.vocab_size, device=logits.device)
        return F.cross_entropy(logits.flatten(0, 1), inputs["labels"].flatten(), weight=weights)


def train(folder):
    rows = [{"input_ids": row, "labels": row} for row in torch.randint(32, (8, 6))]
    arguments = TrainingArguments(
        folder, per_device_train_batch_size=2, max_steps=3, save_steps=2, fp16=True, disable_tqdm=True
    )
    for resume_from in (None, f"{folder}/checkpoint-2"):
        trainer = WeightedTrainer(LlamaForCausalLM(CONFIG), arguments, train_dataset=rows)
        trainer.train(resume_from)
    assert trainer.args.n_gpu == 2 and trainer.model.device.type == "cuda"
    trainer.save_model(folder)
    return trainer.model.eval()


def favour_high_tokens(tokens, scores):
    return scores + torch.linspace(0, 1, CONFIG.vocab_size, device=scores.device)


def generate(model):
    prompt = torch.tensor([[1, 5, 7]], device=model.device)
    for options in ({"do_sample": True}, {"num_beams": 2}):
        tokens = model.generate(prompt, max_new_tokens=3, logits_processor=[favour_high_tokens], **options)
        assert tokens.device == model.device


def fine_tune_split(folder):
    model = LlamaForCausalLM.from_pretrained(folder, device_map=SPLIT)
    assert {str(parameter.device) for parameter in model.parameters()} == {"cuda:0", "cuda:1"}
    tokens = torch.randint(32, (2, 6)).cuda()
    hidden = model.model(tokens).last_hidden_state
    targets = torch.zeros(hidden.shape, device=hidden.device)
    (F.mse_loss(hidden, targets).cuda(0) + model(tokens, labels=tokens).loss).backward()
    assert model.generate(tokens, max_new_tokens=2).device == tokens.device


if __name__ == "__main__":
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder:
        generate(train(folder))
        fine_tune_split(folder)
    print("ok")
