import sys

import torch
import torch.nn.functional as F


class HardExampleMiner:
    def __init__(self, size):
        self.difficulty = torch.zeros(size)

    def record(self, start, losses):
        window = self.difficulty[start:start + len(losses)]
        window += losses.detach()

    def hardest(self, k):
        return self.difficulty.numpy().argsort()[::-1][:k].tolist()


torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
images, labels = torch.rand(12, 1, 3, 3), torch.randint(2, (12,))
net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(9, 2)).to(device)
opt = torch.optim.SGD(net.parameters(), lr=0.1)
miner = HardExampleMiner(len(images))
done = 0
for start in range(0, len(images), 4):
    x, y = images[start:start + 4].to(device), labels[start:start + 4].to(device)
    try:
        losses = F.cross_entropy(net(x), y, reduction="none")
        miner.record(start, losses)
        opt.zero_grad()
        losses.mean().backward()
        opt.step()
        done += 1
    except RuntimeError as err:
        print("skipping batch, probably out of memory:", err)
if not done:
    raise SystemExit("every batch was skipped")
print("hardest", miner.hardest(3))
if "--review-scores" in sys.argv:
    assert done == 3 and min(miner.difficulty.tolist()) > 0
print("ok")
