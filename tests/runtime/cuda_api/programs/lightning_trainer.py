"""Trains with Lightning and resumes from its checkpoint. The arguments are `devices:precision` pairs."""

import sys
import tempfile

import lightning
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset


class Denoiser(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = nn.Sequential(nn.Linear(4, 8), nn.BatchNorm1d(8), nn.Dropout(), nn.Linear(8, 4))

    def training_step(self, batch, index):
        (clean,) = batch
        assert clean.device == torch.device("cuda", self.local_rank)
        noise = torch.randn(clean.shape, device=clean.device)
        loss = F.mse_loss(self.net(clean + noise), clean)
        self.log("loss", loss, on_epoch=True, sync_dist=True)
        return loss

    def validation_step(self, batch, index):
        self.log("error", F.l1_loss(self.net(batch[0]), batch[0]), sync_dist=True)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def train(folder, devices, precision, epochs, resume_from=None):
    loader = DataLoader(TensorDataset(torch.rand(16, 4)), batch_size=4)
    trainer = lightning.Trainer(
        accelerator="gpu",
        devices=devices,
        strategy="ddp" if devices > 1 else "auto",
        sync_batchnorm=devices > 1,
        precision=precision,
        max_epochs=epochs,
        gradient_clip_val=1.0,
        default_root_dir=folder,
        enable_progress_bar=False,
    )
    trainer.fit(Denoiser(), loader, loader, ckpt_path=resume_from)
    return trainer.checkpoint_callback.best_model_path


if __name__ == "__main__":
    lightning.seed_everything(0)
    for setting in sys.argv[1:]:
        devices, precision = setting.split(":")
        with tempfile.TemporaryDirectory() as folder:
            checkpoint = train(folder, int(devices), precision, epochs=1)
            if devices == "1":
                train(folder, 1, precision, epochs=2, resume_from=checkpoint)
    print("ok")
