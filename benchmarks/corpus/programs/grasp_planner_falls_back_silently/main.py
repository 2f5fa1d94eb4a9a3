import argparse

import torch

from planner import GraspPlanner

cli = argparse.ArgumentParser()
cli.add_argument("--backend", choices=["learned", "geometric"], default="learned")
cli.add_argument("--expect-learned", action="store_true")
opts = cli.parse_args()

planner = GraspPlanner(torch.device("cuda" if torch.cuda.is_available() else "cpu"))
used = []
for scene in torch.rand(3, 6, 3):
    best, how = planner.choose(scene, opts.backend)
    used.append(how)
if opts.expect_learned:
    assert used == ["learned"] * 3, used
print("ok")
