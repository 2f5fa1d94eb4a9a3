import sys

import numpy as np
import torch

from prep import RangeScaler

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
table = np.array([[31, 1200.0], [45, 5400.0], [58, 3300.0], [23, 800.0]], dtype="float32")


def train_network():
    rows = torch.from_numpy(table)
    scaler = RangeScaler().fit(rows)
    net = torch.nn.Linear(2, 1).to(device)
    for batch in rows.split(2):
        net(scaler.transform(batch.to(device))).square().mean().backward()


def print_rows():
    for row in RangeScaler().fit(table).transform(table):
        print(",".join(f"{cell:.2f}" for cell in row))


print_rows() if "--csv-rows" in sys.argv else train_network()
print("ok")
