"""Adds each task's own noise to the predictions of a multitask Gaussian process."""

import argparse

import torch
from stand_ins import stand_in

stand_in("scipy", "sklearn")

from gpytorch.distributions import MultivariateNormal
from gpytorch.likelihoods import HadamardGaussianLikelihood

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

likelihood = HadamardGaussianLikelihood(num_tasks=2)
likelihood.noise = torch.tensor([0.1, 0.2])
likelihood = likelihood.to(args.device)
tasks = torch.tensor([[0], [1], [1], [0]], device=args.device)
latent = MultivariateNormal(torch.zeros(4, device=args.device), torch.eye(4, device=args.device))
variance = likelihood(latent, [tasks]).variance

assert variance.device == tasks.device
assert torch.allclose(variance.cpu(), torch.tensor([1.1, 1.2, 1.2, 1.1]), atol=1e-4)
print("ok")
