import torch

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")

HED = torch.tensor([[0.65, 0.70, 0.29], [0.07, 0.99, 0.11], [0.27, 0.57, 0.78]])
UNMIX = torch.linalg.inv(HED)


def concentrations(rgb):
    density = -torch.log(rgb.clamp_min(1e-3))
    return density @ UNMIX
