import torch


class SteadyStateFilter:
    def __init__(self, state, gain=0.5):
        self.state = state
        self.gain = gain

    def correct(self, measurement):
        innovation = measurement - self.state
        self.state += self.gain * innovation


class Fleet:
    def __init__(self, names):
        self.table = torch.zeros(len(names), 2)
        self.filters = {name: SteadyStateFilter(row) for name, row in zip(names, self.table)}

    def positions(self):
        return self.table.tolist()
