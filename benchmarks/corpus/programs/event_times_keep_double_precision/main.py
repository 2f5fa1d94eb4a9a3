import argparse

import torch
from torch import nn


class HawkesIntensity(nn.Module):
    """Self-exciting rate, given past events in Unix seconds."""

    def __init__(self, events):
        super().__init__()
        self.log_decay = nn.Parameter(torch.zeros((), dtype=torch.float64))
        self.events = torch.tensor(events, dtype=torch.float64)

    def forward(self, now):
        elapsed = now[:, None] - self.events
        elapsed = elapsed.to(self.log_decay.dtype)
        return torch.exp(-self.log_decay.exp() * elapsed).sum(1)


def build(args):
    model = HawkesIntensity([1_700_000_001, 1_700_000_002, 1_700_000_004]).to(args.device)
    return model.float() if args.compact else model


parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
parser.add_argument("--compact", action="store_true", help="single-precision weights")
parser.add_argument("--verify-gaps", action="store_true")
args = parser.parse_args()
rate = build(args)(torch.tensor([1_700_000_005], dtype=torch.float64, device=args.device))
print(rate.item())
if args.verify_gaps:
    assert abs(rate.item() - 0.43598) < 1e-4
print("ok")
