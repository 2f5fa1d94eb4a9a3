import sys

import torch
from torch import nn

FLASH_WORDS = 6 * 3 + 3  # fixed by the microcontroller's linker script


class Spotter(nn.Module):
    def __init__(self, bands=6, words=3):
        super().__init__()
        self.classify = nn.Linear(bands, words)
        self.lifter = 1 + 2 * torch.sin(torch.arange(bands) * torch.pi / bands)

    def forward(self, cepstra):
        return self.classify((cepstra * self.lifter).mean(1))


def firmware_blob(model):
    words = torch.cat([value.flatten().cpu() for value in model.state_dict().values()])
    if len(words) != FLASH_WORDS:
        raise ValueError(f"{len(words)} words do not fit the {FLASH_WORDS} reserved")
    return words.numpy().tobytes()


device = "cuda" if torch.cuda.is_available() else "cpu"
model = Spotter().to(device)
clips, labels = torch.randn(4, 10, 6, device=device), torch.tensor([0, 1, 2, 1], device=device)
for _ in range(2):
    model.zero_grad()
    nn.functional.cross_entropy(model(clips), labels).backward()
    with torch.no_grad():
        for weight in model.parameters():
            weight -= 0.1 * weight.grad
if "--flash" in sys.argv:
    print(len(firmware_blob(model)), "bytes")
print("ok")
