import argparse

import torch

from pipeline import TextToImage

parser = argparse.ArgumentParser()
parser.add_argument("--low-vram", action="store_true")
parser.add_argument("--list-residents", action="store_true")
args = parser.parse_args()

pipe = TextToImage()
pipe.load("cuda" if torch.cuda.is_available() else "cpu", skip=["text_encoder"] if args.low_vram else [])
for prompt in ("a red kite", "fog"):
    assert pipe.paint(prompt).shape == (4,)
if args.list_residents:
    assert [name for name, part in pipe.parts.items() if next(part.parameters()).is_cuda] == ["unet", "vae"]
print("ok")
