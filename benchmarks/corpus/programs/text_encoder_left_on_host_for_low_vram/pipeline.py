import torch
from torch import nn


class TextToImage:
    def __init__(self):
        self.parts = {"text_encoder": nn.Embedding(32, 6), "unet": nn.Linear(12, 6), "vae": nn.Linear(6, 4)}

    def load(self, device, skip=()):
        self.device = device
        for name, part in self.parts.items():
            if name not in skip:
                part.to(device)

    def encode(self, prompt):
        encoder = self.parts["text_encoder"]
        ids = torch.tensor([ord(c) % 32 for c in prompt], device=self.device)
        return encoder(ids).mean(0).to(self.device)

    @torch.no_grad()
    def paint(self, prompt):
        context = self.encode(prompt)
        latent = torch.randn(6, device=self.device)
        for _ in range(3):
            latent = latent - 0.3 * self.parts["unet"](torch.cat([latent, context]))
        return self.parts["vae"](latent)
