import torch
from torch import nn


class SelfDistillation(nn.Module):
    def __init__(self, prototypes, device):
        super().__init__()
        self.temperature = torch.full((prototypes,), 0.05, device=device)
        self.center = torch.zeros(prototypes)

    def forget(self):
        self.center = 0.0

    def forward(self, student_out, teacher_out):
        target = ((teacher_out - self.center) / self.temperature).softmax(-1)
        self.center = 0.9 * self.center + 0.1 * teacher_out.mean(0)
        return -(target * student_out.log_softmax(-1)).sum(-1).mean()
