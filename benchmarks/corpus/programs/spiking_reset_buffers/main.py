import argparse

import torch
import torch.nn as nn


class LeakyLayer(nn.Module):
    def __init__(self, inputs, neurons):
        super().__init__()
        self.synapse = nn.Linear(inputs, neurons, bias=False)
        nn.init.uniform_(self.synapse.weight, 0.0, 0.1)
        self.retention = torch.linspace(0.7, 0.95, neurons)
        self.register_buffer("membrane", torch.zeros(neurons))
        self.register_buffer("spike_count", torch.zeros(neurons))

    def forward(self, spikes):
        v = self.membrane * self.retention + self.synapse(spikes)
        fired = (v > 1.0).float()
        self.membrane = v * (1 - fired)
        self.spike_count += fired
        return fired

    def time_constants(self):
        return (-1 / self.retention.log()).tolist()


def reset_state(net):
    for state in net.buffers():
        state.zero_()


@torch.no_grad()
def firing_rate(net, intensity, device, steps=60):
    reset_state(net)
    for spikes in (torch.rand(steps, 16) < intensity).float().to(device):
        net(spikes)
    return net.spike_count.mean().item() / steps


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--probe", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    net = LeakyLayer(16, 8).to(device)
    reset_state(net)
    if args.probe:
        taus = net.time_constants()
        assert 2.7 < min(taus) < max(taus) < 20
    else:
        assert firing_rate(net, 0.8, device) > firing_rate(net, 0.2, device)
    print("ok")


if __name__ == "__main__":
    main()
