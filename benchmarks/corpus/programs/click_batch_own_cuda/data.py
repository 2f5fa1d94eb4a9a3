from dataclasses import dataclass

import torch


@dataclass
class Clicks:
    items: torch.Tensor
    clicked: torch.Tensor
    campaign: str

    def cuda(self):
        return Clicks(self.items.cuda(), self.clicked.cuda(), self.campaign)


def stream(batches):
    for i in range(batches):
        items = torch.randint(10, (32,))
        yield Clicks(items, (items % 2).float(), f"week-{i}")
