import os
import tempfile
import time

import torch
import torch.distributed as dist
from torch import nn


def train(rank, store):
    dist.init_process_group("nccl", init_method=f"file://{store}", rank=rank, world_size=2)
    torch.cuda.set_device(rank)
    model = nn.parallel.DistributedDataParallel(nn.Linear(2, 1).cuda(), device_ids=[rank])
    batch, passes = torch.ones(4, 2).cuda(), []
    for step in range(10**8):
        model(batch).sum().backward()
        passes.append(step)
        time.sleep(0.002 * rank)
        if step % 20 == 0:
            dist.barrier()
        if rank == 1 and step % 10**7 == 10**7 - 1:
            batch.abs()  # reached
    everyones = [None, None]
    dist.all_gather_object(everyones, passes)
    assert everyones[0] == everyones[1]
    assert passes[-1] == 10**8 - 1
    if rank == 0:
        for _ in range(10**8):
            model.module(batch)
    dist.barrier()
    batch.neg()  # reached
    dist.destroy_process_group()


if __name__ == "__main__":
    store = os.path.join(tempfile.mkdtemp(), "store")
    torch.multiprocessing.start_processes(train, (store,), nprocs=2, start_method="fork")
