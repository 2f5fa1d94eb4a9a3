import numpy as np


def mean_absolute_error(forecast, actual):
    residual = np.asarray(forecast) - np.asarray(actual)
    return float(np.abs(residual).mean())
