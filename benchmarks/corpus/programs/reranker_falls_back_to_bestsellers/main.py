import sys

import torch
from torch import nn

BESTSELLERS = [0, 1, 2]


class Storefront:
    def __init__(self, device):
        self.device = device
        self.tower = nn.Linear(3, 6).to(device).eval()
        self.margin = torch.linspace(0.0, 0.5, 6)
        self.degraded = 0

    @torch.no_grad()
    def personal(self, profile):
        features = torch.tensor(profile)
        scores = self.tower(features) + self.margin
        return scores.topk(3).indices.tolist()

    def slate(self, profile):
        try:
            return self.personal(profile)
        except (RuntimeError, TypeError):
            # Anonymous visitors have no profile; the page must render anyway.
            self.degraded += 1
            return BESTSELLERS

    def change_margin(self, item, value):
        self.margin.numpy()[item] = value


shop = Storefront(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
pages = [shop.slate(profile) for profile in ([0.1, 0.5, 0.2], None, [0.9, 0.0, 0.3])]
if "--canary" in sys.argv:
    assert shop.degraded == 1, shop.degraded
    shop.change_margin(5, 50.0)
    assert shop.slate([0.1, 0.5, 0.2])[0] == 5
print("ok")
