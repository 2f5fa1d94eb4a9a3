import argparse

import torch
import torch.nn as nn
import torch.nn.functional as F


class Experiment:
    def __init__(self, mix_at):
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.mix_at = mix_at
        self.noise = 0.2 * torch.randn(2048)
        self.net = nn.Linear(33, 2).to(self.device)

    def background(self, length):
        start = int(torch.randint(len(self.noise) - length, ()))
        return self.noise[start:start + length]

    def load_batch(self):
        labels = torch.randint(2, (16,))
        clips = torch.sin(torch.arange(64) * (0.6 + labels[:, None]))
        if self.mix_at == "load":
            clips = clips + self.background(64)
        return clips.to(self.device), labels.to(self.device)

    def run(self, steps):
        opt = torch.optim.Adam(self.net.parameters(), lr=0.02)
        for _ in range(steps):
            clips, labels = self.load_batch()
            if self.mix_at == "step":
                clips = clips + self.background(64)
            loss = F.cross_entropy(self.net(torch.fft.rfft(clips).abs()), labels)
            opt.zero_grad()
            loss.backward()
            opt.step()
        return loss.item()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--mix-at", choices=["step", "load"], default="step")
    args = parser.parse_args()
    torch.manual_seed(0)
    assert Experiment(args.mix_at).run(25) < 0.1
    print("ok")


if __name__ == "__main__":
    main()
