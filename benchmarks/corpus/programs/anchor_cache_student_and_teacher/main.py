import argparse

import torch
from torch import nn

from anchors import decode


class Detector(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.body = nn.Sequential(nn.Conv2d(3, width, 4, 4), nn.ReLU(), nn.Conv2d(width, 2, 1))

    def forward(self, images):
        return decode(self.body(images), 4)


parser = argparse.ArgumentParser()
parser.add_argument("--teacher-gpu", type=int, default=0)
args = parser.parse_args()
student_dev, teacher_dev = torch.device("cuda", 0), torch.device("cuda", args.teacher_gpu)
student, teacher = Detector(4).to(student_dev), Detector(8).to(teacher_dev).eval()
opt = torch.optim.SGD(student.parameters(), lr=1e-3)
for _ in range(3):
    images = torch.rand(2, 3, 8, 8)
    with torch.no_grad():
        wanted = teacher(images.to(teacher_dev)).to(student_dev)
    loss = nn.functional.smooth_l1_loss(student(images.to(student_dev)), wanted)
    opt.zero_grad()
    loss.backward()
    opt.step()
print("ok")
