"""What holds for each of two ranks of an NCCL job. Run it with torchrun."""

import copy
import os

import torch
import torch.distributed as dist
from checking import devices, raises, run_checks
from torch import nn
from torch.distributed import fsdp
from torch.distributed.algorithms.ddp_comm_hooks.default_hooks import allreduce_hook
from torch.nn.parallel import DistributedDataParallel

RANK = int(os.environ["LOCAL_RANK"])
GPU = f"cuda:{RANK}"


def check_collectives():
    assert dist.is_nccl_available() and dist.get_backend() == "nccl"
    value = torch.tensor([RANK + 1.0]).cuda()
    gathered = torch.empty(2).cuda()
    dist.all_gather_into_tensor(gathered, value)
    dist.all_reduce(value, dist.ReduceOp.AVG)
    dist.barrier(device_ids=[RANK])
    assert (gathered.tolist(), value.item(), devices(gathered, value)) == ([1, 2], 1.5, [GPU] * 2)
    count = torch.tensor(RANK + 1).cuda()
    dist.all_reduce(count, dist.ReduceOp.AVG)
    assert count.item() == 1
    dist.reduce_scatter_tensor(value, gathered)
    assert value.item() == 2 * (RANK + 1)
    exchange = dist.P2POp(dist.irecv if RANK else dist.isend, value, 1 - RANK)
    dist.batch_isend_irecv([exchange])[0].wait()
    assert value.item() == 2


def check_gathered_objects_keep_their_devices():
    objects = [None, None]
    dist.all_gather_object(objects, torch.ones(1).cuda())
    assert devices(*objects) == ["cuda:0", "cuda:1"]


def check_only_nccl_refuses_cpu_tensors():
    count = torch.ones(1)
    for group in (None, dist.new_group([0, 1])):
        with raises(RuntimeError, "No backend type associated with device type cpu"):
            dist.all_reduce(count, group=group)
    for backend in ("gloo", "cpu:gloo,cuda:nccl"):
        dist.all_reduce(count, group=dist.new_group(backend=backend))
    assert count.item() == 4
    with raises(RuntimeError, "No backend type associated with device type cpu"):
        DistributedDataParallel(nn.Linear(1, 1))
    with raises(ValueError, "device_ids and output_device arguments only work"):
        DistributedDataParallel(nn.Linear(1, 1), [RANK])


def check_ddp_with_sync_batch_norm_matches_one_process():
    torch.manual_seed(0)
    plain = nn.Sequential(nn.Conv1d(2, 3, 1), nn.BatchNorm1d(3), nn.Tanh())
    whole = torch.randn(5, 2, 4)
    synced = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(plain)).cuda()
    parallel = DistributedDataParallel(synced, [RANK], gradient_as_bucket_view=True)
    parallel.register_comm_hook(None, allreduce_hook)
    for _ in range(3):
        parallel(whole.chunk(2)[RANK]).exp().sum().backward()
        (plain(whole).exp().sum() / 2).backward()
    for ours, theirs in zip(synced.parameters(), plain.parameters(), strict=True):
        assert devices(ours.grad) == [GPU] and torch.allclose(ours.grad.cpu(), theirs.grad, atol=1e-3)
    for ours, theirs in zip(synced.buffers(), plain.buffers(), strict=True):
        assert torch.allclose(ours.cpu(), theirs, atol=1e-4)


def trains_like_one_process(shard, tolerance=1e-4):
    torch.manual_seed(0)
    plain, whole = nn.Sequential(nn.Linear(4, 4), nn.Tanh(), nn.Linear(4, 2)), torch.randn(4, 4)
    sharded = shard(copy.deepcopy(plain))
    for model, batch in ((plain, whole), (sharded, whole.chunk(2)[RANK].cuda())):
        optimizer = torch.optim.SGD(model.parameters(), lr=0.5, momentum=0.5)
        for _ in range(3):
            optimizer.zero_grad()
            model(batch).square().mean().backward()
            optimizer.step()
    with torch.no_grad():
        output = sharded(whole.cuda())
        assert devices(output) == [GPU] and torch.allclose(output.float().cpu(), plain(whole), atol=tolerance)
    return sharded


def check_fsdp():
    wrap = fsdp.FullyShardedDataParallel
    half = fsdp.MixedPrecision(torch.bfloat16, cast_forward_inputs=True)
    trains_like_one_process(lambda model: wrap(model, device_id=RANK, mixed_precision=half), 0.05)
    trains_like_one_process(lambda model: wrap(model, device_id=RANK, cpu_offload=fsdp.CPUOffload(True)))
    sharded = trains_like_one_process(lambda model: wrap(model.cuda(), use_orig_params=True))
    assert set(devices(*sharded.state_dict().values())) == {GPU}


if __name__ == "__main__":
    torch.cuda.set_device(RANK)
    dist.init_process_group("nccl", device_id=torch.device(GPU))
    run_checks(globals())
    dist.destroy_process_group()
