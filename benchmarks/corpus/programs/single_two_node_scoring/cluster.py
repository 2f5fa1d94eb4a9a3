import os

import torch
import torch.distributed as dist


def join_cluster(rendezvous):
    world_size = int(os.environ["WORLD_SIZE"])
    rank = int(os.environ["RANK"])
    dist.init_process_group("gloo", init_method=rendezvous, rank=rank, world_size=world_size)
    device = torch.device("cuda", rank)
    torch.cuda.set_device(device)
    return device
