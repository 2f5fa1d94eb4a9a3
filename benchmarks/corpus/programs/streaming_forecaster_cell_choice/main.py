import argparse

import torch
from torch import nn

CELLS = {"gru": nn.GRU, "lstm": nn.LSTM, "rnn": nn.RNN}


class Forecaster(nn.Module):
    def __init__(self, cell, width=4):
        super().__init__()
        self.kind, self.width = cell, width
        self.core = CELLS[cell](1, width)
        self.head = nn.Linear(width, 1)

    def blank_state(self, chunk):
        shape = (1, chunk.size(1), self.width)
        if self.kind == "lstm":
            return chunk.new_zeros(shape), chunk.new_zeros(shape)
        if self.kind == "gru":
            return torch.zeros(shape)
        return None

    def forward(self, chunk, state):
        hidden, state = self.core(chunk, state)
        return self.head(hidden[-1]), state


parser = argparse.ArgumentParser()
parser.add_argument("--cell", choices=CELLS, default="gru")
args = parser.parse_args()
device = "cuda" if torch.cuda.is_available() else "cpu"
model = Forecaster(args.cell).to(device)
chunks = torch.randn(12, 2, 1, device=device).split(4)
state = model.blank_state(chunks[0])
with torch.no_grad():
    for chunk in chunks:
        forecast, state = model(chunk, state)
print(forecast.flatten().tolist())
print("ok")
