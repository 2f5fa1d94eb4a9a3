import multiprocessing as mp
import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def in_background(job):
    context = mp.get_context("fork")
    result = context.Value("d", -1.0)

    def work():
        torch.set_num_threads(1)
        result.value = job()

    process = context.Process(target=work)
    process.start()
    process.join()
    if process.exitcode:
        raise RuntimeError("background job failed")
    return result.value


def accuracy(weight, x, y, device=DEVICE):
    scores = x.to(device) @ weight.to(device).T
    return (scores.argmax(1) == y.to(device)).float().mean().item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--count", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    x = torch.randn(96, 3)
    y = (x[:, 1] > 0).long()
    model = nn.Linear(3, 2, bias=False).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=1.0)
    for _ in range(30):
        loss = F.cross_entropy(model(x.to(DEVICE)), y.to(DEVICE))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    snapshot = model.weight.detach().cpu().clone()
    if args.count:
        assert in_background(lambda: float(snapshot.numel())) == 6
    else:
        score = in_background(lambda: accuracy(snapshot, x, y))
        assert score > 0.85
    print("ok")


if __name__ == "__main__":
    main()
