import numpy as np


def expected_error(confidence, correct, bins=5):
    confidence = np.asarray(confidence)
    correct = np.asarray(correct, dtype=float)
    slot = np.minimum((confidence * bins).astype(int), bins - 1)
    total = 0.0
    for b in np.unique(slot):
        inside = slot == b
        total += inside.mean() * abs(confidence[inside].mean() - correct[inside].mean())
    return total
