import argparse

import numpy as np
import torch


class LinUCB:
    def __init__(self, dim, device, alpha=0.5):
        self.device = device
        self.alpha = alpha
        self.precision = torch.eye(dim, device=device)
        self.moment = torch.zeros(dim, device=device)

    def featurize(self, rows):
        return torch.FloatTensor(rows, device=self.device)

    def theta(self):
        return torch.linalg.solve(self.precision, self.moment)

    def choose(self, rows):
        arms = self.featurize(rows)
        bonus = ((arms @ self.precision.inverse()) * arms).sum(1).sqrt()
        return int((arms @ self.theta() + self.alpha * bonus).argmax())

    def update(self, row, reward):
        x = self.featurize(row)
        self.precision += torch.outer(x, x)
        self.moment += reward * x


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
    parser.add_argument("--contexts", choices=["dense", "counts"], default="dense")
    args = parser.parse_args()
    rng = np.random.default_rng(3)
    truth = np.array([0.8, -0.4, 0.3])
    agent = LinUCB(3, torch.device(args.device))
    for _ in range(60):
        contexts = rng.normal(size=(5, 3)) if args.contexts == "dense" else rng.poisson(2, size=(5, 3))
        rows = contexts.tolist()
        arm = agent.choose(rows)
        agent.update(rows[arm], float(contexts[arm] @ truth))
    assert np.allclose(agent.theta().cpu().numpy(), truth, atol=0.08)
    print("ok")


if __name__ == "__main__":
    main()
