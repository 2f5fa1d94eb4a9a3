import torch


class Camera:
    def __init__(self, focal, size):
        self.size = size
        self.K = torch.tensor([[focal, 0, size / 2], [0, focal, size / 2], [0, 0, 1]])

    def project(self, points):
        uvw = points @ self.K.T
        return uvw[:, :2] / uvw[:, 2:]
