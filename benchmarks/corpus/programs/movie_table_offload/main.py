import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


class RatingModel(nn.Module):
    def __init__(self, movies, dim=8):
        super().__init__()
        self.table = nn.Embedding(movies, dim)
        self.tower = nn.Sequential(nn.Linear(dim, 16), nn.ReLU(), nn.Linear(16, 1))

    def forward(self, movie_ids):
        rows = self.table(movie_ids)
        return self.tower(rows.to(device)).squeeze(-1)


def build(movies, offload):
    model = RatingModel(movies)
    model.tower.to(device)
    if not offload:
        model.table.to(device)
    return model


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--offload", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    quality = 1 + 4 * torch.rand(30)
    model = build(30, args.offload)
    opt = torch.optim.SGD(model.parameters(), lr=0.03)
    history = []
    for _ in range(50):
        ids = torch.randint(30, (64,))
        stars = quality[ids].to(device)
        loss = F.mse_loss(model(ids), stars)
        opt.zero_grad()
        loss.backward()
        opt.step()
        history.append(loss.item())
    assert history[-1] < 0.4 * history[0]
    print("ok")


if __name__ == "__main__":
    main()
