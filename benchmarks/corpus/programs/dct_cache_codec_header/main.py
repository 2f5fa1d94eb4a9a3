import argparse
import functools
import math

import numpy as np
import torch

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
BLOCK = 8


@functools.lru_cache(maxsize=None)
def dct_basis(n):
    k = torch.arange(n, dtype=torch.float32)
    basis = torch.cos(math.pi / n * (k[None] + 0.5) * k[:, None]) * math.sqrt(2 / n)
    basis[0] /= math.sqrt(2)
    return basis


def forward_einsum(blocks):
    basis = dct_basis(BLOCK)
    return torch.einsum("ui,bij,vj->buv", basis, blocks, basis)


def forward_matmul(blocks):
    basis = dct_basis(BLOCK).to(blocks)
    return basis @ blocks @ basis.T


def encode(blocks, transform, step):
    levels = torch.round(transform(blocks.to(DEVICE)) / step).to(torch.int16)
    return {"basis": dct_basis(BLOCK).numpy().tobytes(), "step": step, "levels": levels.cpu().numpy()}


def decode(packet):
    basis = np.frombuffer(packet["basis"], dtype=np.float32).reshape(BLOCK, BLOCK)
    return basis.T @ (packet["levels"] * packet["step"]) @ basis


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--transform", choices=["einsum", "matmul"], default="einsum")
    args = parser.parse_args()
    torch.manual_seed(0)
    transform = forward_einsum if args.transform == "einsum" else forward_matmul
    for _ in range(3):
        blocks = torch.rand(12, BLOCK, BLOCK)
        restored = decode(encode(blocks, transform, step=0.02))
        assert np.abs(restored - blocks.numpy()).max() < 0.05
    print("ok")


if __name__ == "__main__":
    main()
