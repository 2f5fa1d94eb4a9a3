import argparse

import torch
from torch import nn


class Streaming(nn.Module):
    def hang_up(self):
        """Forget the audio of the previous call."""
        for state in self.buffers():
            state.zero_()


class Smoother(Streaming):
    def __init__(self, size=5):
        super().__init__()
        self.taps = torch.hamming_window(size, periodic=False)
        self.gain = nn.Parameter(torch.ones(1))
        self.register_buffer("tail", torch.zeros(size - 1))

    def forward(self, chunk):
        signal = torch.cat([self.tail, chunk])
        self.tail.copy_(signal[-len(self.tail):])
        frames = signal.unfold(0, len(self.taps), 1)
        return self.gain * (frames * self.taps).sum(-1)


parser = argparse.ArgumentParser()
parser.add_argument("--calls", type=int, default=2)
args = parser.parse_args()
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
smoother = Smoother().to(device)
tone = torch.sin(torch.arange(24, device=device) * 0.3)
outputs = []
with torch.no_grad():
    for call in range(args.calls):
        if call:
            smoother.hang_up()
        outputs.append(torch.cat([smoother(chunk) for chunk in tone.split(8)]))
assert all(torch.allclose(out, outputs[0]) for out in outputs[1:])
print("ok")
