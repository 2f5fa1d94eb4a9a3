import sys

import torch
import torch.nn as nn

from metrics import ConfusionMatrix

torch.manual_seed(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
net = nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.ReLU(), nn.Conv2d(4, 3, 1)).to(device).eval()
meter = ConfusionMatrix(3)
right = seen = 0
with torch.no_grad():
    for _ in range(3):
        image = torch.rand(2, 3, 6, 6).to(device)
        mask = torch.randint(3, (2, 6, 6)).to(device)
        mask[:, 0] = 255
        pred = net(image).argmax(1)
        meter.update(pred, mask)
        right += (pred == mask).sum().item()
        seen += (mask != 255).sum().item()
accuracy = meter.pixel_accuracy()
if "--verify-iou" in sys.argv:
    assert accuracy == right / seen > 0, accuracy
print("ok")
