import torch

FIRST_BF16_GENERATION = 8


def compute_device(force_cpu=False):
    if force_cpu or not torch.cuda.is_available():
        return torch.device("cpu")
    return torch.device("cuda", torch.cuda.current_device())


def has_fast_bf16(device):
    card = torch.cuda.get_device_properties(device)
    return card.major >= FIRST_BF16_GENERATION


def working_dtype(device):
    return torch.bfloat16 if has_fast_bf16(device) else torch.float32
