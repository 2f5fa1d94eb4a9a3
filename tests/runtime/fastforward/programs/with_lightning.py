import lightning
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Regression(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 1)

    def training_step(self, batch, batch_idx):
        if batch_idx % 10**6 == 10**6 - 1:
            batch[0].abs()  # reached
        return self.layer(batch[0]).sum()

    def validation_step(self, batch, batch_idx, dataloader_idx):
        self.layer(batch[0])
        if dataloader_idx == 1:
            batch[0].neg()  # reached

    def on_train_epoch_end(self):
        if (self.current_epoch + 1) % 50 == 0:
            self.layer.weight.exp()  # reached

    def configure_optimizers(self):
        return torch.optim.SGD(self.parameters(), lr=0.01)


def loader(size):
    return DataLoader(TensorDataset(torch.ones(1, 2).expand(size, 2)))


trainer = lightning.Trainer(
    accelerator="gpu",
    devices=1,
    min_epochs=100,
    max_epochs=5000,
    check_val_every_n_epoch=10,
    num_sanity_val_steps=0,
    enable_progress_bar=False,
    logger=False,
)
trainer.fit(Regression(), loader(10**7), [loader(10**7), loader(2)])
torch.ones(1)  # reached
