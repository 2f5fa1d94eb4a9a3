import argparse

import torch

from decoder import LatentDecoder, build_network

parser = argparse.ArgumentParser()
parser.add_argument("--cpu", action="store_true")
args = parser.parse_args()

torch.manual_seed(0)
trained, latents = build_network(), torch.randn(2, 4, 3, 3)
decoder = LatentDecoder(trained.state_dict(), force_cpu=args.cpu)
images = decoder.decode(latents)

on_gpu = torch.cuda.is_available() and not args.cpu
weight = decoder.network[0].weight
assert weight.is_cuda == on_gpu
assert weight.dtype == (torch.bfloat16 if on_gpu and torch.cuda.get_device_capability()[0] >= 8 else torch.float32)
assert torch.allclose(images, trained(latents).sigmoid(), atol=0.02)
print("ok")
