import sys

import torch

import zoo
from model import tiny_net

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
net = tiny_net()
if "--pretrained" in sys.argv:
    net.load_state_dict(zoo.released_weights())
net.to(device).eval()
with torch.no_grad():
    probs = net(torch.rand(2, 1, 4, 4, device=device)).softmax(1)
assert probs.shape == (2, 3)
print("ok")
