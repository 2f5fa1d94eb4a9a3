import json
from collections import deque

import numpy as np


class Smoothed:
    def __init__(self, window=6):
        self.values = deque(maxlen=window)

    def add(self, value):
        self.values.append(value)

    def median(self):
        return float(np.median(list(self.values)))

    def restore(self, text):
        for value in json.loads(text)["recent"]:
            self.add(value)
