"""`save FILE` writes a checkpoint from two GPUs, and `load FILE` resumes from one."""

import sys

import torch
from checking import devices
from torch import nn


def build():
    model = nn.Sequential(nn.Linear(1, 1).cuda(0), nn.Linear(1, 1).cuda(1))
    return model, torch.optim.Adam(model.parameters())


def step(model, optimizer):
    model[1](model[0](torch.ones(1).cuda(0)).cuda(1)).sum().backward()
    optimizer.step()


def save(path):
    torch.manual_seed(7)
    model, optimizer = build()
    step(model, optimizer)
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    torch.save({**state, "random": torch.cuda.get_rng_state_all(), "range": torch.arange(3).cuda(1)}, path)


def load(path):
    state = torch.load(path, weights_only=True)
    assert devices(*state["model"].values()) == ["cuda:0", "cuda:0", "cuda:1", "cuda:1"]
    assert (state["range"].tolist(), devices(state["range"])) == ([0, 1, 2], ["cuda:1"])
    model, optimizer = build()
    model.load_state_dict(state["model"])
    optimizer.load_state_dict(state["optimizer"])
    torch.cuda.set_rng_state_all(state["random"])
    assert torch.cuda.initial_seed() == 7
    step(model, optimizer)


if __name__ == "__main__":
    {"save": save, "load": load}[sys.argv[1]](sys.argv[2])
    print("ok")
