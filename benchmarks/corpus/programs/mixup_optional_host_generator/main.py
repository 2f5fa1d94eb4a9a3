import argparse

import torch
import torch.nn.functional as F


class Mixup:
    def __init__(self, classes, seed=None):
        self.classes = classes
        self.rng = None if seed is None else torch.Generator().manual_seed(seed)

    def __call__(self, images, labels):
        lam = torch.rand(len(images), 1, generator=self.rng)
        soft = F.one_hot(labels, self.classes).float()
        soft = lam * soft + (1 - lam) * soft.flip(0)
        w = lam[:, :, None, None]
        return w * images + (1 - w) * images.flip(0), soft, lam


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--aug-seed", type=int)
    args = parser.parse_args()
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(48, 5)).to(device)
    opt = torch.optim.SGD(net.parameters(), lr=0.1)
    mixup = Mixup(5, args.aug_seed)
    drawn = []
    for _ in range(2):
        images, labels = torch.rand(4, 3, 4, 4).to(device), torch.randint(5, (4,)).to(device)
        images, soft, lam = mixup(images, labels)
        drawn += lam.flatten().tolist()
        opt.zero_grad()
        F.cross_entropy(net(images), soft).backward()
        opt.step()
    if args.aug_seed is not None:
        assert drawn == torch.rand(8, generator=torch.Generator().manual_seed(args.aug_seed)).tolist()
    print("ok")


if __name__ == "__main__":
    main()
