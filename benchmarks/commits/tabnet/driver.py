"""Trains a regressor, saves it, and loads it on the CPU to serve its network there."""

import argparse
import dataclasses
import tempfile

import numpy as np
import torch
from stand_ins import stand_in

stand_in("scipy", "sklearn")

import sklearn.base


class BaseEstimator:
    """As much of scikit-learn's as saving needs."""

    def get_params(self):
        return {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}


sklearn.base.BaseEstimator = BaseEstimator

from pytorch_tabnet.tab_model import TabNetRegressor

parser = argparse.ArgumentParser()
parser.add_argument("--device", default="cuda" if torch.cuda.is_available() else "cpu")
args = parser.parse_args()
torch.manual_seed(0)

rows = np.random.default_rng(0).random((16, 4), np.float32)
trained = TabNetRegressor(device_name=args.device)
trained.fit(rows, rows.sum(1, keepdims=True), max_epochs=1, batch_size=16)

served = TabNetRegressor(device_name="cpu")
with tempfile.TemporaryDirectory() as folder:
    served.load_model(trained.save_model(f"{folder}/model"))
predictions, _ = served.network(torch.from_numpy(rows))

assert predictions.device.type == "cpu"
assert np.allclose(predictions.detach().numpy(), trained.predict(rows), atol=1e-4)
print("ok")
