import contextlib

import torch
from torch import nn
from transformers import Trainer, TrainingArguments


class Regression(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 1)

    def forward(self, inputs, labels):
        outputs = self.layer(inputs)
        return {"loss": (outputs - labels).square().mean(), "logits": outputs}


class Examples(torch.utils.data.Dataset):
    def __init__(self, size):
        self.size = size

    def __len__(self):
        return self.size

    def __getitem__(self, index):
        return {"inputs": torch.ones(2), "labels": torch.ones(1)}


def metrics(prediction):
    return {"mean": torch.tensor(prediction.predictions).mean().item()}  # reached


options = TrainingArguments(
    "out", max_steps=10**7, eval_strategy="steps", eval_steps=10**6, save_steps=10**6, disable_tqdm=True
)
trainer = Trainer(
    Regression(), options, train_dataset=Examples(1000), eval_dataset=Examples(10**7), compute_metrics=metrics
)
trainer.train()

# A trainer that fails sends no last event, and the loop around it must not mind.
trainer.compute_metrics, attempts = lambda prediction: 1 / 0, 0
while attempts < 2:
    attempts += 1
    with contextlib.suppress(ZeroDivisionError):
        trainer.evaluate(Examples(10**7) if attempts == 1 else Examples(8))
assert attempts == 2
torch.ones(1)  # reached
