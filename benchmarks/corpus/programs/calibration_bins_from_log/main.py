import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

from calibration import expected_error

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--from-log", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    if args.from_log:
        log = [(0.9, True), (0.9, True), (0.5, False), (0.5, True)]
        assert abs(expected_error([r[0] for r in log], [r[1] for r in log]) - 0.05) < 1e-6
    else:
        x = torch.randn(200, 4, device=DEVICE)
        y = (x[:, 0] > 0).long()
        model = nn.Linear(4, 2).to(DEVICE)
        optimizer = torch.optim.Adam(model.parameters(), lr=0.2)
        for _ in range(50):
            loss = F.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
        with torch.no_grad():
            confidence, guess = model(x).softmax(1).max(1)
        error = expected_error(confidence, (guess == y).tolist())
        assert error < 0.2
    print("ok")


if __name__ == "__main__":
    main()
