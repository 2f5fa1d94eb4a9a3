import torch


def save(file, model, mean, std):
    torch.save({"model": model.state_dict(), "mean": mean, "std": std, "rng": torch.get_rng_state()}, file)


def load(file, device):
    return torch.load(file, map_location=device)


def resume(model, state):
    model.load_state_dict(state["model"])
    torch.set_rng_state(state["rng"])
