import sys

import torch

from metrics import Group, Precision, Recall

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
suite = Group(precision=Precision(), recall=Recall())
batches = [([1, 1, 0, 0], [1, 0, 1, 0]), ([1, 0, 0, 1], [1, 1, 0, 1])]
for predicted, truth in batches:
    suite.update(torch.tensor(predicted, device=device), torch.tensor(truth, device=device))
report = suite.compute()
print(report)
if "--cross-check" in sys.argv:
    assert report == {"precision": 3 / 4, "recall": 3 / 5}, report
print("ok")
