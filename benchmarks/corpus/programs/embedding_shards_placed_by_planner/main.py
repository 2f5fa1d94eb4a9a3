import argparse

import torch
from torch import nn

from planner import plan

ROWS = {"user": 12, "item": 10, "shop": 9, "city": 4}


class ClickModel(nn.Module):
    def __init__(self, fields, device):
        super().__init__()
        self.device = device
        homes = plan({f: ROWS[f] for f in fields}, capacity=24)
        self.tables = nn.ModuleDict({f: nn.Embedding(ROWS[f], 3).to(homes[f]) for f in fields})
        self.top = nn.Linear(3 * len(fields), 1).to(device)

    def forward(self, batch):
        looked_up = []
        for field, table in self.tables.items():
            looked_up.append(table(batch[field]).to(self.device))
        return self.top(torch.cat(looked_up, 1))


parser = argparse.ArgumentParser()
parser.add_argument("--fields", nargs="+", default=list(ROWS))
fields = parser.parse_args().fields
device = torch.device("cuda:0")
model = ClickModel(fields, device)
batch = {field: torch.randint(ROWS[field], (5,)) for field in fields}
model(batch).sigmoid().mean().backward()
print("ok")
