import numpy as np


def accuracy(probs, labels):
    return ((probs > 0.5).long() == labels).float().mean().item()


def average_precision(probs, labels):
    order = np.argsort(-np.array(probs.tolist()))
    hits = labels.numpy()[order]
    return float((hits.cumsum() / np.arange(1, len(hits) + 1) * hits).sum() / hits.sum())


def report(probs, labels, extras=()):
    out = {"accuracy": accuracy(probs, labels)}
    for metric in extras:
        try:
            out[metric.__name__] = metric(probs, labels)
        except Exception:  # an optional metric must never end a long run
            out[metric.__name__] = float("nan")
    return out
