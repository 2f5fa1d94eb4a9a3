import sys

import torch
import torch.nn.functional as F

CLASSES = 3


class CameraMeter:
    def __init__(self, overall, device):
        self.own = torch.zeros(CLASSES, device=device)
        self.overall = overall

    def update(self, logits, labels):
        right = (logits.argmax(1) == labels).float()
        hits = (F.one_hot(labels, CLASSES) * right[:, None]).sum(0)
        self.own.add_(hits)
        self.overall.add_(hits)


@torch.no_grad()
def evaluate(net, streams, device):
    overall = torch.zeros(CLASSES)
    meters = {name: CameraMeter(overall, device) for name in streams}
    for name, (frames, labels) in streams.items():
        for x, y in zip(frames.split(3), labels.split(3)):
            meters[name].update(net(x.to(device)), y.to(device))
    return {name: m.own.tolist() for name, m in meters.items()}, overall.tolist()


torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
net = torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(12, CLASSES)).to(device)
streams = {name: (torch.randn(9, 3, 2, 2), torch.arange(9) % CLASSES) for name in ("gate", "yard")}
per_camera, overall = evaluate(net, streams, device)
print(per_camera, overall)
if "--cross-check" in sys.argv:
    assert sum(overall) == sum(map(sum, per_camera.values())) > 0
print("ok")
