"""What holds of files and processes on any machine with two GPUs, real or virtual."""

import copy
import gc
import io
import pickle
import tempfile
from pathlib import Path

import safetensors.torch
import torch
import torch.multiprocessing as mp
from checking import devices, raises, run_checks
from torch import nn
from torch.utils.data import DataLoader


def saved(value, **options):
    file = io.BytesIO()
    torch.save(value, file, **options)
    return file.getvalue()


def loaded(data, **options):
    return torch.load(io.BytesIO(data), **options)


def check_map_location():
    tensors = [torch.arange(3.0).cuda(1), torch.ones(2), torch.ones(0).cuda()]
    for data in (saved(tensors), saved(tensors, _use_new_zipfile_serialization=False)):
        for map_location, expected in [
            (None, "cuda:1 cpu cuda:0"),
            ("cpu", "cpu cpu cpu"),
            ("cuda", "cuda:0 cuda:0 cuda:0"),
            (torch.device("cuda", 1), "cuda:1 cuda:1 cuda:1"),
            ({"cuda:1": "cuda:0"}, "cuda:0 cpu cuda:0"),
            (lambda storage, location: storage, "cpu cpu cpu"),
            (lambda storage, location: storage.cuda(1), "cuda:1 cuda:1 cuda:1"),
            (lambda storage, location: None, "cuda:1 cpu cuda:0"),
        ]:
            result = loaded(data, map_location=map_location, weights_only=True)
            assert devices(*result) == expected.split(), (map_location, devices(*result))
            assert result[0].tolist() == [0, 1, 2]
    assert devices(*loaded(saved(tensors), map_location="meta")) == ["meta"] * 3
    with raises(RuntimeError, "torch.cuda.device_count() is 2"):
        loaded(saved(tensors), map_location="cuda:2")


def check_loading_keeps_views_classes_and_layouts():
    base = torch.arange(4.0).cuda(1)
    first, view, parameter, wide, sparse = loaded(
        saved([base, base[2:], nn.Parameter(base + 1), base.to(torch.uint16), base.to_sparse()])
    )
    view.zero_()
    assert first.tolist() == [0, 1, 0, 0] and isinstance(parameter, nn.Parameter)
    assert devices(first, view, parameter, wide, sparse) == ["cuda:1"] * 5
    model = loaded(saved(nn.Linear(2, 2).cuda(1)), weights_only=False)
    assert devices(model(base[:2])) == ["cuda:1"]


def check_a_mapped_file_is_copied_to_the_gpu():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "weights.pt")
        torch.save(torch.ones(4).cuda(1), path)
        weights = torch.load(path, mmap=True)
        torch.save(torch.zeros(4), path)
        assert (devices(weights), weights.sum().item()) == (["cuda:1"], 4)


def check_pickle_and_copy():
    tensor = torch.ones(2).cuda(1)
    noted = tensor.clone()
    noted.note = "kept"
    copies = [*pickle.loads(pickle.dumps([tensor, noted])), copy.copy(tensor), copy.deepcopy(noted)]
    assert devices(*copies) == ["cuda:1"] * 4 and copies[1].note == "kept"


def check_a_tensor_stays_on_its_gpu_when_a_cycle_that_held_its_storage_is_collected():
    tensors = [torch.ones(2).cuda(1), torch.ones(2).cuda(1) * 2, loaded(saved(torch.ones(2).cuda(1)))]
    cycle = [tensor.untyped_storage() for tensor in tensors]
    cycle.append(cycle)
    del cycle
    gc.collect()
    assert devices(*tensors) == ["cuda:1"] * 3


def check_storages():
    storage = torch.ones(2).cuda(1).untyped_storage()
    made = [
        storage.clone(),
        storage[:4],
        storage.cpu(),
        storage.cpu().cuda(),
        torch.UntypedStorage(4, device=1),
    ]
    assert devices(storage, *made) == ["cuda:1", "cuda:1", "cuda:1", "cpu", "cuda:0", "cuda:1"]
    assert storage.is_cuda and storage.cpu().tolist() == torch.ones(2).untyped_storage().tolist()
    for exported in (torch.ones(2).cuda(), torch.utils.dlpack.to_dlpack(torch.ones(2).cuda())):
        assert devices(torch.from_dlpack(exported)) == ["cuda:0"]


def check_safetensors():
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/weights.safetensors"
        safetensors.torch.save_file({"w": torch.arange(2.0).cuda(1)}, path)
        results = [safetensors.torch.load_file(path, *device)["w"] for device in ((), ("cuda:1",), (0,))]
        with safetensors.safe_open(path, "pt", device="cuda:1") as file:
            results += [file.get_tensor("w"), file.get_slice("w")[:]]
        assert devices(*results) == ["cpu", "cuda:1", "cuda:0", "cuda:1", "cuda:1"]
        assert all(result.tolist() == [0, 1] for result in results)


def check_loader_workers_and_pinning():
    loader = DataLoader(torch.arange(8.0), batch_size=4, num_workers=1, pin_memory=True, shuffle=True)
    batches = list(loader)
    assert devices(*batches) == ["cpu"] * 2 and all(batch.is_pinned() for batch in batches)
    assert sum(batch.cuda(non_blocking=True).sum() for batch in batches).item() == 28


def add_one(rank, shared, layer, host):
    assert devices(shared, layer.weight, host, layer(shared)) == ["cuda:0", "cuda:0", "cpu", "cuda:0"]
    shared += 1
    torch.cuda.synchronize()


def check_spawn_shares_gpu_memory():
    shared = torch.zeros(2).cuda()
    mp.spawn(add_one, (shared, nn.Linear(2, 2).cuda(), torch.ones(1)))
    assert (shared.tolist(), devices(shared)) == ([1, 1], ["cuda:0"])


if __name__ == "__main__":
    run_checks(globals())
