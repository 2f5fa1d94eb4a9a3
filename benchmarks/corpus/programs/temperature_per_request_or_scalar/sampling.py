from dataclasses import dataclass

import torch


@dataclass
class Settings:
    temperature: float = 0.8
    top_k: int = 4


def collate(requests):
    column = torch.tensor([[r.temperature] for r in requests])
    return Settings(column, max(r.top_k for r in requests))


def next_token(logits, settings):
    scaled = logits / settings.temperature
    best, ids = scaled.topk(settings.top_k)
    pick = torch.multinomial(best.softmax(-1), 1)
    return ids.gather(1, pick).flatten().tolist()
