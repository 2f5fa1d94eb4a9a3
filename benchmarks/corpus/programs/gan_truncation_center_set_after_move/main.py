import sys

import torch

from mapping import Mapping, released_checkpoint

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
mapping = Mapping(3).to(device)
if "--from-release" in sys.argv:
    checkpoint = released_checkpoint()
    mapping.load_state_dict(checkpoint["weights"])
    mapping.center = torch.tensor(checkpoint["center"])

with torch.no_grad():
    styles = mapping(torch.ones(2, 3, device=device), psi=0.5)
print(styles.tolist())
if "--from-release" in sys.argv:
    assert styles[0].tolist() == [1.0, 2.0, 3.0]
print("ok")
