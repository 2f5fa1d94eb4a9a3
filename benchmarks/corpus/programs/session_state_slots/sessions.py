import torch


class SessionStore:
    def __init__(self, capacity, width):
        self.table = torch.zeros(capacity, width)
        self.rows = {}

    def slot(self, user):
        row = self.rows.setdefault(user, len(self.rows))
        return self.table[row:row + 1]

    def active(self):
        return int(self.table.ne(0).any(dim=1).sum())
