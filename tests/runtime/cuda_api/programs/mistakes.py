"""One mismatch of each kind that no operator reports. Healed, the program runs to its end."""

import io
import pickle
import tempfile

import safetensors.torch
import torch
import torch.distributed as dist
from torch import nn


def seeded():
    generator = torch.Generator().manual_seed(1)
    draws = []
    for _ in range(2):
        draws.append(torch.rand(4, device=0, generator=generator))
        torch.rand(4, device=1, generator=generator)
    assert not torch.equal(*draws)


def restored():
    file = io.BytesIO()
    torch.save([torch.get_rng_state(), torch.cuda.get_rng_state_all()], file)
    host, gpus = torch.load(io.BytesIO(file.getvalue()), map_location="cuda:0")
    torch.set_rng_state(host)
    torch.cuda.set_rng_state_all(gpus[:1])


def loaded():
    file = io.BytesIO()
    torch.save(torch.ones(2).cuda(1), file)
    return torch.load(io.BytesIO(file.getvalue())) + pickle.loads(pickle.dumps(torch.ones(2).cuda(0)))


def opened():
    with tempfile.TemporaryDirectory() as folder:
        safetensors.torch.save_file({"scale": torch.ones(2)}, f"{folder}/a.safetensors")
        return safetensors.torch.load_file(f"{folder}/a.safetensors")["scale"] * torch.ones(2).cuda()


def wrapped():
    model = nn.DataParallel(nn.Linear(2, 2).cuda(0), [1, 0])
    model(torch.ones(4, 2)).sum().backward()
    assert str(model.module.weight.grad.device) == "cuda:1"
    return model(torch.ones(4, 2)) - torch.ones(4, 2)


def replicated():
    class Shifted(nn.Linear):
        def forward(self, x):
            return torch.addcmul(shift, x, self.bias)

    shift = torch.ones(2).cuda(0)
    nn.DataParallel(Shifted(2, 2).cuda(0))(torch.ones(4, 2))


def distributed():
    dist.init_process_group("nccl", store=dist.HashStore(), rank=0, world_size=1)
    gathered = [torch.zeros(1)]
    dist.all_gather(gathered, torch.ones(1).cuda())
    assert gathered[0].item() == 1
    model = nn.parallel.DistributedDataParallel(nn.Linear(2, 2), device_ids=[0])
    model(torch.ones(2)).sum().backward()
    dist.destroy_process_group()


if __name__ == "__main__":
    for mistake in (seeded, restored, loaded, opened, wrapped, replicated, distributed):
        mistake()
    print("ok")
