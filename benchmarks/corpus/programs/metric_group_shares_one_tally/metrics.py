import torch


class Confusion:
    def __init__(self):
        self.tally = torch.zeros(4, dtype=torch.long)  # tn, fp, fn, tp

    def update(self, predicted, truth):
        self.tally += torch.bincount(2 * truth + predicted, minlength=4)


class Precision(Confusion):
    def compute(self):
        _, fp, _, tp = self.tally.tolist()
        return tp / max(tp + fp, 1)


class Recall(Confusion):
    def compute(self):
        _, _, fn, tp = self.tally.tolist()
        return tp / max(tp + fn, 1)


class Group:
    """Metrics with the same state count once, through the first of them."""

    def __init__(self, **members):
        self.members = members
        self.leader, *others = members.values()
        for member in others:
            member.tally = self.leader.tally

    def update(self, predicted, truth):
        self.leader.update(predicted, truth)

    def compute(self):
        return {name: member.compute() for name, member in self.members.items()}
