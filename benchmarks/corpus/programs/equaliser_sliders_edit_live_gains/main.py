import argparse

import torch

from effects import Equaliser
from panel import Panel

parser = argparse.ArgumentParser()
parser.add_argument("--mute-band", type=int)
args = parser.parse_args()

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
panel = Panel(bands=4)
effect = Equaliser(panel.gains, device)
for block in range(4):
    if block == 2 and args.mute_band is not None:
        panel.slide(args.mute_band, 0.0)
    spectrum = effect(torch.rand(3, 4) + 0.1)
if args.mute_band is not None:
    assert spectrum[:, args.mute_band].sum().item() == 0
print("ok")
