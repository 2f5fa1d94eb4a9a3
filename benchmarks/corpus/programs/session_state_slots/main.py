import argparse

import torch
from torch import nn

from sessions import SessionStore


class Recommender(nn.Module):
    def __init__(self, items=30, width=8):
        super().__init__()
        self.items = nn.Embedding(items, width)
        self.cell = nn.GRUCell(width, width)

    @torch.no_grad()
    def observe(self, clicks, state, resume=True):
        device = self.items.weight.device
        hidden = state if resume else None
        for vector in self.items(torch.tensor(clicks, device=device)):
            hidden = self.cell(vector[None], hidden)
        state.copy_(hidden)
        return (hidden @ self.items.weight.T).argmax().item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--cold-start", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = Recommender().to(device).eval()
    store = SessionStore(capacity=8, width=8)

    events = [("ana", [1, 4]), ("bo", [7]), ("ana", [9, 2]), ("cy", [1, 4, 9, 2])]
    for user, clicks in events:
        suggestion = model.observe(clicks, store.slot(user), resume=not args.cold_start)
        assert 0 <= suggestion < 30

    assert store.active() == 3
    if not args.cold_start:
        assert torch.allclose(store.slot("ana"), store.slot("cy"), atol=1e-3)
    print("ok")


if __name__ == "__main__":
    main()
