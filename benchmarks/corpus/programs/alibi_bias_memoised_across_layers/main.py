import argparse

import torch

from layers import Block

parser = argparse.ArgumentParser()
parser.add_argument("--shard", action="store_true", help="put the upper half on a second GPU")
args = parser.parse_args()

device = torch.device("cuda:0" if torch.cuda.is_available() else "cpu")
blocks = [Block(4).to(device) for _ in range(4)]
if args.shard:
    for block in blocks[2:]:
        block.to("cuda:1")

for length in (3, 5, 3):
    hidden = torch.randn(length, 4, device=device)
    for block in blocks:
        hidden = block(hidden.to(block.proj.weight.device))
    assert hidden.isfinite().all()
print("ok")
