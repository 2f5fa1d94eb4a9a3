import argparse
import copy

import torch
import torch.nn.functional as F

parser = argparse.ArgumentParser()
parser.add_argument("--eval-device")
args = parser.parse_args()
device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
eval_device = torch.device(args.eval_device or device)


def edges(depth):
    sobel = torch.tensor([[-1.0, 0, 1], [-2, 0, 2], [-1, 0, 1]])
    return F.conv2d(depth, torch.stack([sobel, sobel.t()]).unsqueeze(1))


def depth_loss(pred, truth):
    return F.l1_loss(pred, truth) + 0.1 * F.l1_loss(edges(pred), edges(truth))


@torch.no_grad()
def evaluate(net, rgb, truth):
    frozen = copy.deepcopy(net).to(eval_device).eval()
    return depth_loss(frozen(rgb.to(eval_device)), truth.to(eval_device)).item()


rgb, truth = torch.rand(4, 3, 6, 6), torch.rand(4, 1, 6, 6)
net = torch.nn.Conv2d(3, 1, 3, padding=1).to(device)
opt = torch.optim.SGD(net.parameters(), lr=0.05)
for _ in range(2):
    opt.zero_grad()
    depth_loss(net(rgb[:2].to(device)), truth[:2].to(device)).backward()
    opt.step()
assert evaluate(net, rgb[2:], truth[2:]) > 0
print("ok")
