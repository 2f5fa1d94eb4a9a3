"""Trains on two experiences in turn, with replay and an asymmetric metric loss."""

import argparse

import torch
from stand_ins import stand_in
from torch.utils.data import TensorDataset

stand_in("GPUtil", "PIL", "ctrl", "dill", "gdown", "gym", "higher", "lvis", "matplotlib", "psutil")
stand_in("pycocotools", "pytorchcv", "quadprog", "scipy", "sklearn", "timm", "torch.utils.tensorboard")
stand_in("torchaudio", "torchmetrics", "torchvision", "wandb")

from avalanche.benchmarks import nc_benchmark
from avalanche.models import SimpleMLP
from avalanche.training.supervised import ER_AML

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

labels = torch.arange(4).repeat(4)
dataset = TensorDataset(torch.randn(16, 6), labels)
dataset.targets = labels.tolist()
benchmark = nc_benchmark(dataset, dataset, n_experiences=2, task_labels=False, seed=0)

model = SimpleMLP(num_classes=4, input_size=6, hidden_size=8)
strategy = ER_AML(
    model=model,
    feature_extractor=model.features,
    optimizer=torch.optim.SGD(model.parameters(), lr=0.01),
    batch_size_mem=4,
    train_mb_size=4,
    device=args.device,
    evaluator=None,
)
for experience in benchmark.train_stream:
    strategy.train(experience)

assert strategy.clock.train_iterations == 4
assert strategy.loss.device == torch.empty(0, device=args.device).device
assert strategy.loss.isfinite().all()
print("ok")
