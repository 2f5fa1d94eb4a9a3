"""What holds of `torch.cuda` on any machine with two GPUs, real or virtual."""

import copy
import io
import pickle
import tempfile
import threading
import warnings

import torch
import torch.nn.functional as F
from checking import devices, raises, run_checks
from torch import nn
from torch.utils.checkpoint import checkpoint


def check_cuda_starts_with_the_first_tensor():
    torch.manual_seed(5)
    assert torch.cuda.is_available() and torch.cuda.device_count() == 2
    assert not torch.cuda.is_initialized()
    torch.ones(1, device="cuda")
    assert torch.cuda.is_initialized() and torch.cuda.initial_seed() == 5


def check_current_device():
    with torch.cuda.device("cuda:1"):
        assert torch.cuda.current_device() == torch.accelerator.current_device_index() == 1
        seen = []
        thread = threading.Thread(target=lambda: seen.append(torch.cuda.current_device()))
        thread.start()
        thread.join()
        assert seen == [0]
        with torch.cuda.device(-1), torch.cuda.device_of(torch.ones(1)):
            assert devices(torch.ones(1).cuda()) == ["cuda:1"]
    assert torch.cuda.current_device() == 0
    torch.accelerator.set_device_index(1)
    assert torch.cuda.current_device() == 1
    torch.cuda.set_device(0)
    with raises(ValueError, "Expected a cuda device"):
        torch.cuda.set_device("cpu")


def check_properties():
    assert torch.accelerator.current_accelerator().type == "cuda" and torch.accelerator.device_count() == 2
    assert torch.get_device_module() is torch.cuda
    assert torch.cuda.get_device_name(1) == torch.cuda.get_device_properties("cuda:1").name
    assert torch.cuda.get_device_capability() >= (8, 0) and torch.cuda.is_bf16_supported()
    assert int(torch.version.cuda.split(".")[0]) >= 11 and torch.backends.cuda.is_built()
    with raises(AssertionError, "Invalid device id"):
        torch.cuda.get_device_properties(2)


def check_streams():
    default, side = torch.cuda.current_stream(), torch.cuda.Stream(1)
    assert default == torch.cuda.default_stream() != side and isinstance(side, torch.Stream)
    with torch.cuda.stream(side):
        assert torch.cuda.current_stream() == side and torch.cuda.current_device() == 1
        made = torch.ones(2, device="cuda")
    made.record_stream(side)
    side.wait_stream(default)
    side.record_event().synchronize()
    assert devices(made) == ["cuda:1"] and side.query() and len({side, default}) == 2
    assert torch.cuda.current_stream() == default and torch.cuda.current_stream(1) != side
    general = torch.Stream("cuda:1")
    assert str(general.device) == "cuda:1" and torch.Stream("cpu").device.type == "cpu"
    with raises(NotImplementedError):
        torch.ones(1).record_stream(side)


def check_events():
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    with raises((ValueError, RuntimeError)):
        start.elapsed_time(end)
    start.record()
    end.record()
    torch.cuda.synchronize()
    assert start.elapsed_time(end) >= 0 and end.query()
    general = torch.Event("cuda")
    general.record()
    general.synchronize()
    assert isinstance(general, torch.Event)


def check_memory_statistics():
    before, elsewhere = torch.cuda.memory_allocated(1), torch.cuda.memory_allocated(0)
    block = torch.empty(1000, device="cuda:1")
    view = block[10:]
    assert torch.cuda.memory_allocated(1) == before + 4096 and torch.cuda.memory_allocated(0) == elsewhere
    del block, view
    assert torch.cuda.memory_allocated(1) == before <= torch.cuda.max_memory_allocated(1) - 4096
    torch.cuda.reset_peak_memory_stats(1)
    torch.cuda.empty_cache()
    assert torch.cuda.max_memory_allocated(1) == before
    free, total = torch.cuda.mem_get_info(1)
    assert 0 < free <= total and "Allocated memory" in torch.cuda.memory_summary()


def check_each_device_has_its_own_random_stream():
    torch.manual_seed(1)
    host, first, second = torch.rand(4), torch.rand(4, device="cuda:0"), torch.rand(4, device="cuda:0")
    torch.manual_seed(1)
    assert torch.rand(4, device="cuda:1").tolist() == first.tolist() != second.tolist()
    assert torch.equal(torch.rand(4, device="cuda:0"), first)
    assert torch.rand(4).tolist() == host.tolist() != first.tolist()


def check_random_state():
    ones = torch.ones(64, device="cuda:1")
    states = torch.cuda.get_rng_state_all()
    assert [(state.shape, state.device.type) for state in states] == [((16,), "cpu")] * 2
    dropped = F.dropout(ones)
    torch.cuda.set_rng_state_all(states)
    with torch.random.fork_rng(devices=[1]):
        assert torch.equal(F.dropout(ones), dropped)
    assert torch.equal(F.dropout(ones), dropped) and not torch.equal(F.dropout(ones), dropped)
    with raises(TypeError, "RNG state must be a torch.ByteTensor"):
        torch.cuda.set_rng_state(states[0].cuda())
    with raises(TypeError, "RNG state must be a torch.ByteTensor"):
        torch.set_rng_state(torch.get_rng_state().cuda())
    with raises(RuntimeError, "wrong size"):
        torch.cuda.set_rng_state(torch.get_rng_state())


def check_checkpointing_repeats_its_dropout():
    for reentrant in (True, False):
        leaf = torch.ones(64, device="cuda:1", requires_grad=True)
        output = checkpoint(lambda x: F.dropout(x) * x, leaf, use_reentrant=reentrant)
        output.sum().backward()
        assert torch.equal(leaf.grad, 2 * output)


def check_generators():
    generator = torch.Generator(device="cuda:1").manual_seed(3)
    assert str(generator.device) == "cuda:1" and generator.initial_seed() == 3
    assert str(torch.Generator("cuda").device) == "cuda" and torch.Generator().device.type == "cpu"
    assert isinstance(generator, torch.Generator) and isinstance(torch.default_generator, torch.Generator)
    first = torch.randn(4, device="cuda:1", generator=generator)
    copies = [pickle.loads(pickle.dumps(generator)), copy.deepcopy(generator), generator.clone_state()]
    second = torch.randn(4, device="cuda:1", generator=generator)
    assert not torch.equal(first, second)
    for each in copies:
        assert torch.equal(torch.randn(4, device="cuda:1", generator=each), second)
    with raises(RuntimeError, "Expected a 'cpu' device type for generator"):
        torch.randn(4, generator=generator)
    assert pickle.loads(pickle.dumps(torch.Generator().manual_seed(4))).initial_seed() == 4


def check_graph_replays_a_training_step():
    weight = torch.ones(2, device="cuda", requires_grad=True)
    batch = torch.ones(2, device="cuda")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        assert torch.cuda.is_current_stream_capturing()
        loss = (weight * batch).view(1, 2).sum()
        loss.backward()
        with torch.no_grad():
            weight -= weight.grad
    assert weight.tolist() == [1, 1] and not torch.cuda.is_current_stream_capturing()
    batch.copy_(torch.tensor([2.0, 3.0]))
    graph.replay()
    assert (loss.item(), weight.tolist(), devices(loss)) == (5, [-1, -2], ["cuda:0"])


def check_graph_refuses_an_optimizer_that_is_not_capturable():
    weight = torch.ones(2, device="cuda", requires_grad=True)
    optimizer = torch.optim.Adam([weight])
    weight.sum().backward()
    for _ in range(2):
        optimizer.step()
    refusal = ""
    with torch.cuda.graph(torch.cuda.CUDAGraph()):
        weight.grad.mul_(2)
        try:
            optimizer.step()
        except RuntimeError as error:
            refusal = str(error)
    assert "capturable is False" in refusal


def check_backend_switches():
    torch.backends.cudnn.benchmark = torch.backends.cuda.matmul.allow_tf32 = False
    assert torch.backends.cudnn.is_available() and torch.backends.cudnn.version() > 8000
    with warnings.catch_warnings(action="error"), torch.cuda.nvtx.range("recurrent"):
        recurrent = nn.LSTM(2, 2).cuda()
        recurrent.flatten_parameters()
        assert devices(recurrent(torch.ones(3, 1, 2).cuda())[0]) == ["cuda:0"]
    heads = torch.ones(1, 2, 8, 8, device="cuda")
    with nn.attention.sdpa_kernel(nn.attention.SDPBackend.EFFICIENT_ATTENTION):
        assert not torch.backends.cuda.math_sdp_enabled()
        assert torch.allclose(F.scaled_dot_product_attention(heads, heads, heads), heads, atol=1e-3)


def check_profiler():
    activities = [torch.profiler.ProfilerActivity.CPU, torch.profiler.ProfilerActivity.CUDA]
    with torch.profiler.profile(activities=activities) as profile:
        torch.ones(2, 2).cuda().mm(torch.ones(2, 2).cuda())
    assert "aten::mm" in profile.key_averages().table(sort_by="cuda_time_total")


def check_compile_keeps_its_wrapper():
    compiled = torch.compile(nn.Linear(2, 2).cuda(1), backend="eager")
    assert list(compiled.state_dict()) == ["_orig_mod.weight", "_orig_mod.bias"]
    doubled = torch.compile(backend="eager")(lambda x: x * 2)
    assert devices(doubled(compiled(torch.ones(2).cuda(1)))) == ["cuda:1"]


def check_torchscript():
    def split(x):
        return x + torch.ones(2, device=x.device), x.cpu() + 1

    batch, layer = torch.ones(2).cuda(1), nn.Sequential(nn.Linear(2, 2), nn.Tanh())
    assert devices(*torch.jit.script(split)(batch)) == ["cuda:1", "cpu"]
    scripted = torch.jit.script(layer)
    assert devices(scripted(batch.cpu()), scripted.cuda(1)(batch)) == ["cpu", "cuda:1"]
    file = io.BytesIO()
    torch.jit.save(torch.jit.trace(layer.cuda(1), batch), file)
    loaded = torch.jit.load(io.BytesIO(file.getvalue()), map_location="cuda:0")
    assert devices(*loaded.parameters(), loaded(batch.cuda(0))) == ["cuda:0"] * 3


class Following(nn.Module):
    """Takes its input to wherever its weights are."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(2, 2)

    def forward(self, x, scale: float = 1.0):
        bias = self.layer.bias
        return self.layer(x.to(bias.device)) + torch.full([2], scale, device=bias.device), bias.cpu() + 1


def check_freezing_keeps_the_devices_that_it_reads():
    scripted = torch.jit.script(Following().cuda(1).eval())
    code, batch = scripted.code, torch.ones(2)
    for module in (torch.jit.freeze(scripted), torch.jit.optimize_for_inference(scripted), scripted):
        assert devices(*module(batch)) == ["cuda:1", "cpu"]
        assert torch.allclose(module(batch, scale=3.0)[0], scripted(batch)[0] + 2)
    assert scripted.code == code


def check_a_trace_freezes_its_own_devices_and_not_those_of_a_script():
    class Shifted(nn.Module):
        def forward(self, x):
            return x + torch.ones(2, device=x.device)

    batch = torch.ones(2).cuda(1)
    traced = torch.jit.trace(nn.Sequential(Shifted()), batch)
    assert devices(traced(batch)) == ["cuda:1"]
    with raises(RuntimeError, "Expected all tensors to be on the same device"):
        traced(batch.cuda(0))
    traced = torch.jit.trace(nn.Sequential(torch.jit.script(Following().cuda(1))), batch)
    loaded = torch.jit.load(io.BytesIO(traced.save_to_buffer()), map_location="cuda:0")
    assert devices(*loaded(batch)) == ["cuda:0", "cpu"]


def check_equal_weights_keep_their_own_devices_in_a_script_file():
    norms = torch.jit.script(nn.Sequential(nn.LayerNorm(2).cuda(1), nn.LayerNorm(2), nn.LayerNorm(2).cuda(0)))
    with tempfile.NamedTemporaryFile() as file:
        torch.jit.save(norms, file.name, {"note": "kept"})
        extras = {"note": ""}
        loaded = torch.jit.load(file.name, _extra_files=extras)
    assert devices(*copy.deepcopy(loaded).parameters()) == devices(*norms.parameters())
    assert extras == {"note": b"kept"}


def check_each_node_has_its_gradient_where_its_tensor_was():
    weight, seen = torch.ones(3, requires_grad=True), []
    output = (weight * 2).cuda(0).cuda(1).exp()
    node = output.grad_fn
    while node is not None:
        node.register_prehook(seen.extend)
        node = node.next_functions[0][0] if node.next_functions else None
    edge = torch.autograd.graph.get_gradient_edge(output)
    assert devices(*torch.autograd.grad(output.sum(), [edge])) == ["cuda:1"]
    seen.clear()
    output.sum().backward()
    assert devices(*seen, weight.grad) == ["cuda:1", "cuda:1", "cuda:0", "cpu", "cpu", "cpu"]


def check_a_quantized_tensor_takes_its_scales_along():
    on_cpu = torch.quantize_per_channel(
        torch.ones(2, 2), torch.ones(2), torch.zeros(2).long(), 0, torch.qint8
    )
    moved = copy.deepcopy(on_cpu.cuda(1))
    assert devices(moved, moved.q_per_channel_scales(), on_cpu.q_per_channel_scales()) == [
        "cuda:1",
        "cuda:1",
        "cpu",
    ]


def check_export():
    layer, batch = nn.Linear(2, 2).cuda(1), torch.ones(2).cuda(1)
    output = torch.export.export(layer, (batch,)).module()(batch)
    assert devices(output) == ["cuda:1"] and torch.allclose(output, layer(batch))


def check_data_parallel_matches_one_device():
    class Net(nn.Linear):
        def forward(self, x, shift):
            seen.append((str(x.device), str(self.weight.device), torch.cuda.current_device(), len(x)))
            return {"y": super().forward(x) + shift}

    seen = []
    plain = Net(3, 2)
    parallel = nn.DataParallel(copy.deepcopy(plain).cuda(1), [1, 0], output_device=0)
    batch = torch.rand(5, 3, requires_grad=True)
    output = parallel(batch, shift=1)["y"]
    assert sorted(seen) == [("cuda:0", "cuda:0", 0, 2), ("cuda:1", "cuda:1", 1, 3)]
    output.square().sum().backward()
    assert devices(output, parallel.module.weight.grad, batch.grad) == ["cuda:0", "cuda:1", "cpu"]
    plain(batch, 1)["y"].square().sum().backward()
    assert torch.allclose(parallel.module.weight.grad.cpu(), plain.weight.grad, atol=1e-4)


def check_data_parallel_keeps_the_first_replicas_buffers():
    norm = nn.DataParallel(nn.BatchNorm1d(1, momentum=1.0).cuda())
    norm(torch.tensor([[1.0], [3.0], [10.0], [30.0]]).cuda())
    assert norm.module.running_mean.item() == 2
    with torch.no_grad():
        assert devices(norm.eval()(torch.ones(1, 1))) == ["cuda:0"]
    with raises(RuntimeError, "on device cuda:0 (device_ids[0]) but found one of them on device: cpu"):
        norm.cpu()(torch.ones(4, 1))


def check_comm():
    from torch.cuda import comm

    parts = comm.scatter(torch.arange(3.0), [1, 0], [1, 2])
    assert devices(*parts, comm.gather(parts, destination="cpu")) == ["cuda:1", "cuda:0", "cpu"]
    total = comm.reduce_add([torch.ones(1).cuda(0), torch.ones(1).cuda(1)], 1)
    assert (total.item(), devices(total)) == (2, ["cuda:1"])


if __name__ == "__main__":
    run_checks(globals())
