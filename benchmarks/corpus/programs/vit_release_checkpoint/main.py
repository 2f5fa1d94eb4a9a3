import argparse
import io

import torch
import torch.nn as nn


def sincos(length, width):
    angle = torch.arange(length)[:, None] / 100 ** (torch.arange(width // 2) / (width // 2))
    return torch.cat([angle.sin(), angle.cos()], dim=1)


class PatchEncoder(nn.Module):
    def __init__(self, patches=9, width=8):
        super().__init__()
        self.embed = nn.Linear(16, width)
        self.head = nn.Linear(width, 3)
        self.pos = sincos(patches, width)

    def forward(self, images):
        patches = nn.functional.unfold(images, 4, stride=4).transpose(1, 2)
        return self.head(torch.relu(self.embed(patches) + self.pos).mean(1))


def convert_release(model):
    release = {"stem/w": torch.randn(16, 8), "stem/b": torch.zeros(8), "cls/w": torch.randn(8, 3), "cls/b": torch.zeros(3)}
    state = {}
    for old, new in [("stem", "embed"), ("cls", "head")]:
        state[f"{new}.weight"] = release[f"{old}/w"].T
        state[f"{new}.bias"] = release[f"{old}/b"]
    model.load_state_dict(state)
    blob = io.BytesIO()
    torch.save(model.state_dict(), blob)
    blob.seek(0)
    assert torch.equal(torch.load(blob, map_location="cpu")["head.weight"], release["cls/w"].T)


def finetune(model, device):
    labels = torch.arange(24) % 3
    images = 0.2 * torch.randn(24, 1, 12, 12) + (labels - 1).view(-1, 1, 1, 1)
    opt = torch.optim.Adam(model.parameters(), lr=0.05)
    for _ in range(50):
        loss = nn.functional.cross_entropy(model(images.to(device)), labels.to(device))
        opt.zero_grad()
        loss.backward()
        opt.step()
    assert loss.item() < 0.3


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--convert", action="store_true")
    args = parser.parse_args()
    torch.manual_seed(0)
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    model = PatchEncoder().to(device)
    if args.convert:
        convert_release(model)
    else:
        finetune(model, device)
    print("ok")


if __name__ == "__main__":
    main()
