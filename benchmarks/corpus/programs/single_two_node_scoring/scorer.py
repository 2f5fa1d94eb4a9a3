import torch
import torch.distributed as dist


class ShardedScorer:
    """Each process holds some rows of the output projection."""

    def __init__(self, weight, device):
        self.shard = weight.chunk(dist.get_world_size())[dist.get_rank()].to(device)

    def __call__(self, hidden):
        mine = (hidden.to(self.shard.device) @ self.shard.T).cpu()
        parts = [torch.empty_like(mine) for _ in range(dist.get_world_size())]
        dist.all_gather(parts, mine)
        return torch.cat(parts, dim=1)
