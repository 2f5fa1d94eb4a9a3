import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

from data import stream


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--score", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = nn.Embedding(10, 1).cuda()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.3)
    for batch in stream(40):
        batch = batch.cuda()
        loss = F.binary_cross_entropy_with_logits(model(batch.items)[:, 0], batch.clicked)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    assert loss.item() < 0.2
    if args.score:
        fresh = next(stream(1)).cuda()
        assert fresh.campaign == "week-0"
        assert torch.equal(model(fresh.items)[:, 0] > 0, fresh.clicked.bool())
    print("ok")


if __name__ == "__main__":
    main()
