import torch

from diffusion import fit, make_denoiser, sample


def run(config, table):
    if "device" in config:
        device = torch.device(config["device"])
    else:
        device = torch.device("cuda:1")
    denoiser = make_denoiser(table.shape[1])
    losses = fit(denoiser, table, config["steps"], device)
    trained_on = denoiser[0].weight.device
    return trained_on, losses, sample(denoiser, config["rows"], table.shape[1])
