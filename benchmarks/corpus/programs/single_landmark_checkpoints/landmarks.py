import torch
from torch import nn


class LandmarkSystem:
    def build(self, gpu):
        self.gpu = gpu
        self.encoder = nn.Linear(3, 2).cuda(gpu)
        self.head = nn.Linear(2, 4, bias=False).cuda(gpu)
        self.epoch = 0

    def restore(self, encoder_path, head_path):
        first = torch.load(encoder_path)
        second = torch.load(head_path)
        self.encoder.load_state_dict(first["weights"])
        self.head.load_state_dict(second["weights"])
        self.epoch = first["epoch"]

    @torch.no_grad()
    def predict(self, faces):
        code = self.encoder(faces.cuda(self.gpu)).relu()
        return self.head(code).view(len(faces), -1, 2).cpu()
