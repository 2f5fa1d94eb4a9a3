import argparse

import torch
from torch import nn
from torch.nn.utils import parameters_to_vector

DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
TRUE_WEIGHT = torch.tensor([1.0, -2.0, 0.5])


class Server:
    def __init__(self, template):
        self.flat = parameters_to_vector(template.parameters()).detach().clone()
        self.layers = {}
        offset = 0
        for name, param in template.named_parameters():
            self.layers[name] = self.flat[offset:offset + param.numel()].view_as(param)
            offset += param.numel()

    def aggregate(self, updates):
        for name, layer in self.layers.items():
            layer.copy_(updates[0][name])
            for seen, update in enumerate(updates[1:], start=2):
                layer += (update[name] - layer) / seen


def local_training(weights, x):
    model = nn.Linear(3, 1).to(DEVICE)
    model.load_state_dict(weights)
    x, y = x.to(DEVICE), (x @ TRUE_WEIGHT).to(DEVICE)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.1)
    for _ in range(8):
        optimizer.zero_grad()
        nn.functional.mse_loss(model(x).squeeze(1), y).backward()
        optimizer.step()
    return model.state_dict()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--clients", type=int, default=3)
    parser.add_argument("--rounds", type=int, default=6)
    args = parser.parse_args()
    torch.manual_seed(0)
    shards = [torch.randn(64, 3) for _ in range(args.clients)]
    server = Server(nn.Linear(3, 1))
    for _ in range(args.rounds):
        server.aggregate([local_training(server.layers, shard) for shard in shards])
    assert torch.allclose(server.flat[:3], TRUE_WEIGHT, atol=0.05)
    print("ok")


if __name__ == "__main__":
    main()
