import sys

import torch
from torch import nn


def make_policy():
    return nn.Sequential(nn.Linear(4, 6), nn.Tanh(), nn.Linear(6, 2))


class Worker:
    def __init__(self, shared, device):
        self.shared, self.device = shared, device
        self.local = make_policy().to(device)

    def contribute(self, lr=0.1):
        self.local.load_state_dict(self.shared.state_dict())
        self.local.zero_grad()
        obs = torch.randn(5, 4, device=self.device)
        logp = self.local(obs).log_softmax(1)[:, 0]
        (-logp * obs[:, 0]).mean().backward()
        for mine, theirs in zip(self.local.parameters(), self.shared.parameters()):
            theirs.data.sub_(lr * mine.grad)


def main():
    device = "cuda" if torch.cuda.is_available() else "cpu"
    shared = make_policy()
    shared.share_memory()
    # What a monitoring process is handed: the same shared storage.
    published = shared.state_dict()
    initial = published["2.bias"].tolist()
    for worker in [Worker(shared, device) for _ in range(2)]:
        worker.contribute()
    if "--inspect-shared" in sys.argv:
        assert published["2.bias"].tolist() == shared[2].bias.tolist() != initial
        assert published["2.bias"].device.type == "cpu"
    print("ok")


if __name__ == "__main__":
    main()
