import torch


class History:
    def attach(self, trainer):
        self.source = trainer.totals
        self.rows = []

    def on_epoch_end(self):
        self.rows.append(self.source.tolist())


class Trainer:
    def __init__(self, model, device, callbacks=()):
        self.model, self.device = model.to(device), device
        self.totals = torch.zeros(2)
        self.callbacks = callbacks
        for callback in callbacks:
            callback.attach(self)

    @torch.no_grad()
    def validate(self, batches):
        self.totals.zero_()
        for x, y in batches:
            error = self.model(x.to(self.device)) - y.to(self.device)
            self.totals += error.abs().mean(0)
        for callback in self.callbacks:
            callback.on_epoch_end()
