import torch


def resolve(balance, labels):
    cfg = {"device": "cuda" if torch.cuda.is_available() else "cpu", "class_weight": None}
    if balance == "inverse":
        cfg["class_weight"] = 1 / labels.bincount()
    return cfg


def describe(cfg):
    return {key: value.numpy().round(3).tolist() if torch.is_tensor(value) else value for key, value in cfg.items()}
