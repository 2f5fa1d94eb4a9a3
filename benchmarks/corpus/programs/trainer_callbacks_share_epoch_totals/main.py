import sys

import torch
from torch import nn

from engine import History, Trainer

device = "cuda" if torch.cuda.is_available() else "cpu"
model = nn.Linear(3, 2)
nn.init.zeros_(model.weight)
nn.init.zeros_(model.bias)

history = History()
trainer = Trainer(model, device, callbacks=[history])
trainer.validate([(torch.randn(4, 3), torch.tensor([[1.0, 2.0]] * 4))] * 3)
print(history.rows)
if "--cross-check" in sys.argv:
    assert history.rows == [[3.0, 6.0]], history.rows
print("ok")
