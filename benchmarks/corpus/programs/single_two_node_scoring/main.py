import argparse
import os
import tempfile

import torch
import torch.distributed as dist
import torch.multiprocessing as mp

from cluster import join_cluster
from scorer import ShardedScorer


def worker(rank, world, per_node, folder):
    os.environ.update(RANK=str(rank), LOCAL_RANK=str(rank % per_node), WORLD_SIZE=str(world))
    device = join_cluster("file://" + os.path.join(folder, "store"))
    weight, hidden = torch.arange(12.0).view(4, 3), torch.ones(2, 3)
    scorer = ShardedScorer(weight, device)
    assert scorer.shard.device == torch.device("cuda", rank % per_node)
    assert torch.allclose(scorer(hidden), hidden @ weight.T)
    dist.destroy_process_group()


if __name__ == "__main__":
    parser = argparse.ArgumentParser()
    parser.add_argument("--nodes", type=int, default=2)
    parser.add_argument("--per-node", type=int, default=1)
    args = parser.parse_args()
    world = args.nodes * args.per_node
    with tempfile.TemporaryDirectory() as folder:
        mp.spawn(worker, args=(world, args.per_node, folder), nprocs=world)
    print("ok")
