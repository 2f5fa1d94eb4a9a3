import torch
import torch.nn.functional as F
from torch import nn

from trainer import BaseTrainer


class TinyLM(nn.Module):
    def __init__(self, vocabulary, width):
        super().__init__()
        self.embed = nn.Embedding(vocabulary, width)
        self.head = nn.Linear(width, vocabulary)

    @property
    def device(self):
        return self.embed.weight.device

    def forward(self, input_ids):
        return self.head(self.embed(input_ids).tanh())


class LogitDistiller(BaseTrainer):
    def __init__(self, student, teacher, temperature=2.0):
        super().__init__(student)
        self.teacher = teacher.eval()
        self.temperature = temperature

    def compute_loss(self, model, batch):
        batch = {name: value.to(model.device) for name, value in batch.items()}
        self.teacher = self.teacher.to(model.device)
        with torch.no_grad():
            wanted = (self.teacher(**batch) / self.temperature).softmax(-1)
        guessed = (model(**batch) / self.temperature).log_softmax(-1)
        return F.kl_div(guessed, wanted, reduction="batchmean") * self.temperature**2
