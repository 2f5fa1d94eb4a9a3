import argparse

import torch

from cloud import Cloud, ply_text

parser = argparse.ArgumentParser()
parser.add_argument("--write-ply", action="store_true")
flags = parser.parse_args()
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")


def ground_fraction(cloud, plane):
    height = cloud.xyz @ plane[:3] + plane[3]
    return (height.abs() < 0.2).float().mean().item()


drive = [Cloud(torch.rand(10, 3), torch.rand(10)) for _ in range(3)]
road = torch.tensor([0.0, 0.0, 1.0, -0.1], device=device)
for sweep in drive:
    print(f"ground {ground_fraction(sweep, road):.0%}")
if flags.write_ply:
    assert ply_text(drive[-1]).count("\n") == 12
print("ok")
