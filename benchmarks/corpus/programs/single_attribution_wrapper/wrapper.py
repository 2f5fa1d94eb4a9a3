import torch


class WrappedModel:
    def __init__(self, model, device):
        self.model = model.eval()
        self.device = device

    @property
    def device(self):
        return self._device

    @device.setter
    def device(self, name):
        self._device = torch.device(name)
        self.model.to(self._device)

    @torch.no_grad()
    def next_token_scores(self, rows):
        return self.model(torch.tensor(rows, device=self.device)).logits[:, -1].log_softmax(-1)
