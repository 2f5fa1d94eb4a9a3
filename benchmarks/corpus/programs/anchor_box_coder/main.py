import argparse

import torch

from boxes import BoxCoder

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def annotations(count):
    centres = 4 + 24 * torch.rand(count, 2)
    sizes = 6 + 4 * torch.rand(count, 2)
    return torch.cat([centres, sizes], dim=1)


def fit_head(features, offsets):
    head = torch.nn.Linear(features.shape[1], 4).to(device)
    opt = torch.optim.SGD(head.parameters(), lr=0.8)
    for _ in range(40):
        opt.zero_grad()
        torch.nn.functional.mse_loss(head(features), offsets).backward()
        opt.step()
    return head


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--anchor-stats", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    coder = BoxCoder(image_size=32, stride=8)
    boxes = annotations(64)
    matched, offsets = coder.encode(boxes)
    if args.anchor_stats:
        assert offsets[:, :2].abs().max() <= 0.5 and len(matched.unique()) > 8
    else:
        features = (offsets / offsets.std(0)).to(device)
        head = fit_head(features, offsets.to(device))
        decoded = coder.decode(matched, head(features).detach())
        assert torch.allclose(decoded.cpu(), boxes, atol=0.1)
    print("ok")


if __name__ == "__main__":
    main()
