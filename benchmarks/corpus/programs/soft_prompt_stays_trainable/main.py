import sys

import torch
import torch.nn.functional as F
from torch import nn


class PromptTuner:
    def __init__(self, embed, head, length=2):
        self.embed, self.head = embed.requires_grad_(False), head.requires_grad_(False)
        self.prompt = nn.Parameter(torch.zeros(length, embed.embedding_dim))
        self.optimizer = torch.optim.SGD([self.prompt], lr=0.5)

    def place(self, device):
        self.embed.to(device)
        self.head.to(device)
        self.device = device

    def step(self, words, label):
        vectors = self.embed(torch.tensor(words, device=self.device))
        sequence = torch.cat([self.prompt, vectors])
        logits = self.head(sequence.mean(0, keepdim=True))
        loss = F.cross_entropy(logits, torch.tensor([label], device=self.device))
        self.optimizer.zero_grad()
        loss.backward()
        self.optimizer.step()
        return loss.item()


torch.manual_seed(3)
tuner = PromptTuner(nn.Embedding(9, 5), nn.Linear(5, 2))
tuner.place(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
losses = [tuner.step([1, 4, 2], 1) for _ in range(4)]
if "--expect-learning" in sys.argv:
    assert losses[-1] < losses[0] - 1e-3, losses
print("ok")
