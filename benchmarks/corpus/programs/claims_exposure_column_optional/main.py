import argparse

import torch
from torch import nn


def load_book(name):
    features, claims = torch.randn(6, 3), torch.tensor([0.0, 1, 0, 2, 0, 1])
    exposure = {"home": torch.linspace(0.2, 1.0, 6), "travel": 14 / 365, "motor": None}[name]
    return {"features": features, "claims": claims, "exposure": exposure}


def deviance(log_rate, claims, exposure):
    expected = log_rate.exp()
    if exposure is not None:
        expected = expected * exposure
    return (expected - claims * expected.log()).mean()


def fit(book, device, epochs=3):
    glm = nn.Linear(3, 1).to(device)
    x, y = book["features"].to(device), book["claims"].to(device)
    for _ in range(epochs):
        glm.zero_grad()
        loss = deviance(glm(x)[:, 0], y, book["exposure"])
        loss.backward()
        for p in glm.parameters():
            p.data.sub_(0.05 * p.grad)
    return loss.item()


if __name__ == "__main__":
    ap = argparse.ArgumentParser()
    ap.add_argument("--book", default="home", choices=["home", "travel", "motor"])
    print(fit(load_book(ap.parse_args().book), "cuda" if torch.cuda.is_available() else "cpu"))
    print("ok")
