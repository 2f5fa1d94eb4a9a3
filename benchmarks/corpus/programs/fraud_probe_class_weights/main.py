import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

n_gpus = torch.cuda.device_count()
dev0 = torch.device("cuda:0" if n_gpus else "cpu")
dev1 = torch.device("cuda:1") if n_gpus > 1 else dev0


class FocalLoss(nn.Module):
    def __init__(self, counts, gamma=1.0):
        super().__init__()
        self.gamma = gamma
        self.register_buffer("alpha", counts.sum() / (len(counts) * counts))

    def forward(self, logits, target):
        logp = logits.log_softmax(1)
        one_hot = F.one_hot(target.to(logits.device), logits.shape[1])
        focal = -one_hot * (1 - logp.exp()) ** self.gamma * logp
        return (focal * self.alpha).sum(1).mean()


def optimise(params, objective, steps=40):
    opt = torch.optim.Adam(params, lr=0.05)
    for _ in range(steps):
        loss = objective()
        opt.zero_grad()
        loss.backward()
        opt.step()
    return loss.item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--probe", action="store_true", help="fit a linear probe on the frozen trunk")
    args = parser.parse_args()
    torch.manual_seed(0)
    fraud = (torch.arange(200) % 10 == 0).long()
    x = (torch.randn(200, 6) + 2.5 * fraud[:, None]).to(dev0)
    trunk = nn.Sequential(nn.Linear(6, 16), nn.ReLU()).to(dev0)
    criterion = FocalLoss(torch.bincount(fraud).float()).to(dev0)
    if args.probe:
        probe = nn.Linear(16, 2).to(dev0)
        features = trunk(x).detach()
        loss = optimise(probe.parameters(), lambda: criterion(probe(features), fraud))
    else:
        head = nn.Linear(16, 2).to(dev1)
        loss = optimise([*trunk.parameters(), *head.parameters()], lambda: criterion(head(trunk(x).to(dev1)), fraud))
    assert loss < 0.1
    print("ok")


if __name__ == "__main__":
    main()
