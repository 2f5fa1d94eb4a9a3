import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

QUERY_DEVICE = torch.device("cuda:0" if torch.cuda.device_count() > 1 else "cpu")
ITEM_DEVICE = torch.device("cuda:1" if torch.cuda.device_count() > 1 else "cpu")


class TwoTower(nn.Module):
    def __init__(self, count):
        super().__init__()
        self.queries = nn.Embedding(count, 8).to(QUERY_DEVICE)
        self.items = nn.Embedding(count, 8).to(ITEM_DEVICE)

    def encode_items(self, ids):
        return F.normalize(self.items(ids.to(ITEM_DEVICE)), dim=1)

    def nearest_items(self, ids):
        catalog = F.normalize(self.items.weight, dim=1)
        return (self.encode_items(ids) @ catalog.T).argmax(1)

    def forward(self, query_ids, item_ids):
        q = F.normalize(self.queries(query_ids), dim=1)
        return 10 * q @ self.encode_items(item_ids).T


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--dedupe", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    model = TwoTower(12)
    ids = torch.arange(12, device=QUERY_DEVICE)
    if args.dedupe:
        assert model.nearest_items(ids).tolist() == list(range(12))
    else:
        optimizer = torch.optim.Adam(model.parameters(), lr=0.1)
        for _ in range(30):
            loss = F.cross_entropy(model(ids, ids), ids)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        assert model(ids, ids).argmax(1).tolist() == ids.tolist()
    print("ok")


if __name__ == "__main__":
    main()
