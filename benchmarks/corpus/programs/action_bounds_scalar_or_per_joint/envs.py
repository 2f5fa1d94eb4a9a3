from dataclasses import dataclass
from typing import Union

import torch


@dataclass(frozen=True)
class Spec:
    obs_dim: int
    act_dim: int
    max_action: Union[float, torch.Tensor]


REGISTRY = {
    "arm": Spec(4, 3, torch.tensor([1.0, 0.5, 0.25])),
    "pendulum": Spec(3, 1, 2.0),
}
