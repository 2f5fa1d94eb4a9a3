import argparse

import torch
from torch import nn

from engine import Trainer


class AutoencoderTrainer(Trainer):
    def batches(self):
        mixing = torch.randn(2, 6)
        return [torch.randn(32, 2) @ mixing for _ in range(60)]

    def compute_loss(self, batch):
        return nn.functional.mse_loss(self.model(batch), batch)


class RankingTrainer(Trainer):
    def batches(self):
        return [{"chosen": torch.randn(32, 6) + 1, "rejected": torch.randn(32, 6)} for _ in range(60)]

    def compute_loss(self, batch):
        scores = {key: self.model(value.to(self.device)) for key, value in batch.items()}
        return -nn.functional.logsigmoid(scores["chosen"] - scores["rejected"]).mean()


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--task", choices=["pretrain", "ranking"], default="pretrain")
    args = parser.parse_args()
    torch.manual_seed(0)
    if args.task == "pretrain":
        trainer = AutoencoderTrainer(nn.Sequential(nn.Linear(6, 3), nn.Linear(3, 6)))
    else:
        trainer = RankingTrainer(nn.Linear(6, 1))
    losses = trainer.fit()
    print(f"loss {losses[0]:.3f} -> {sum(losses[-10:]) / 10:.3f}")
    assert sum(losses[-10:]) / 10 < 0.6 * losses[0]
    print("ok")


if __name__ == "__main__":
    main()
