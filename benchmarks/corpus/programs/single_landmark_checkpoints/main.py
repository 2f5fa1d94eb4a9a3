import argparse
import os

import torch

from landmarks import LandmarkSystem

HERE = os.path.dirname(os.path.abspath(__file__))
parser = argparse.ArgumentParser()
parser.add_argument("--gpu", type=int, default=0)
parser.add_argument("--encoder", default=os.path.join(HERE, "encoder.pt"))
parser.add_argument("--head", default=os.path.join(HERE, "head.pt"))
options = parser.parse_args()

system = LandmarkSystem()
system.build(options.gpu)
system.restore(options.encoder, options.head)
points = system.predict(torch.tensor([[1.0, 2.0, 3.0]]))

assert system.head.weight.device == torch.device("cuda", options.gpu)
assert system.epoch == 40
assert torch.allclose(points, torch.tensor([[[2.0, 5.0], [7.0, -1.0]]]))
print("ok")
