"""Device bugs, each with what must hold once it is healed. They behave alike on real and virtual GPUs.

Each function is one scenario. Its docstring lists the mismatches to be recorded, as `kind:op`.
"""

import sys
import threading

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.checkpoint import checkpoint


def ones(*shape, on="cpu", **options):
    return torch.ones(shape, device=on, **options)


def legal_mixes():
    """"""
    x = ones(4, 2, on="cuda:1")
    x[0] = ones(2)
    x[torch.tensor([1])] = x[torch.tensor([0])] * torch.tensor(2.0)
    x.copy_(x.cpu().view(torch.tensor(4, device="cuda:0"), -1))
    assert x.sum().item() == 10


def unrelated_error():
    """"""
    try:
        torch.add(ones(2, on="cuda:0"), ones(3, on="cuda:0"), alpha=torch.tensor(2.0))
    except RuntimeError as error:
        assert "must match the size" in str(error)
    else:
        raise AssertionError


def gradients_flow_through_a_moved_operand():
    """operands:mul"""
    weight = ones(2, requires_grad=True)
    product = ones(2, on="cuda:1") * 3 * weight
    product.sum().backward()
    assert (str(product.device), str(weight.grad.device), weight.grad.tolist()) == ("cuda:1", "cpu", [3, 3])


def in_place_write_reaches_its_destination():
    """operands:add_"""
    total = ones(2, 2)
    row = total[0]
    assert row.add_(ones(2, on="cuda:0")) is row
    assert total.tolist() == [[2, 2], [1, 1]] and total.is_cpu


def out_reaches_its_destination():
    """operands:add"""
    out = ones(2)
    assert torch.add(ones(2, on="cuda:0"), ones(2, on="cuda:0"), out=out) is out
    assert out.tolist() == [2, 2]


def running_statistics_are_updated():
    """operands:batch_norm"""
    norm = nn.BatchNorm1d(2)
    norm(ones(3, 2, on="cuda:0"))
    assert torch.allclose(norm.running_mean, ones(2) / 10)


def indexed_assignment():
    """operands:__setitem__"""
    x = ones(3, 2, on="cuda:0")
    x[[0, 2]] = ones(2, 2) * 5
    assert x[:, 0].tolist() == [5, 1, 5]


def gpu_indices_into_a_cpu_tensor():
    """operands:__getitem__"""
    assert torch.arange(4)[torch.tensor([1, 3], device="cuda:0")].tolist() == [1, 3]


def scalars_in_a_stack():
    """operands:stack"""
    assert torch.stack([ones(on="cuda:0"), ones()]).is_cuda


def composite_function():
    """operands:multi_head_attention_forward"""
    x = ones(3, 1, 4, on="cuda:0")
    assert nn.MultiheadAttention(4, 2).cuda()(x, x, x, attn_mask=torch.zeros(3, 3))[0].is_cuda


def packed_input_to_a_recurrent_layer():
    """operands:gru"""
    packed = nn.utils.rnn.pack_padded_sequence(ones(3, 2, 1, on="cuda:0"), [3, 2])
    assert nn.GRU(1, 2).cuda()(packed, torch.zeros(1, 2, 2))[1].is_cuda


def recorded_slice_copy():
    """slice-copy:__setitem__"""
    start, x = ones(2, requires_grad=True), ones(3, 2, on="cuda:0")
    x[0, :] = start
    x.sum().backward()
    assert start.grad.is_cpu


def host_only_calls():
    """host:numpy host:__array__ host:_pack_padded_sequence"""
    x = ones(2, on="cuda:1")
    assert x.numpy().sum() == 2
    assert np.asarray(x).sum() == 2
    assert nn.utils.rnn.pack_padded_sequence(ones(1, 2, 1, on="cuda:1"), x.long()).data.is_cuda


def generator_stays_seeded():
    """generator:randn generator:multinomial"""
    first, second = (torch.randn(3, device="cuda", generator=torch.Generator().manual_seed(1)) for _ in "ab")
    assert first.is_cuda and torch.equal(first, second)
    assert torch.multinomial(first.abs(), 1, generator=torch.Generator()).is_cuda


def supplied_gradients():
    """gradient:backward gradient:grad"""
    weight = ones(2, on="cuda:0", requires_grad=True)
    (weight * 2).backward(ones(2))
    assert weight.grad.tolist() == [2, 2]
    weight.grad = ones(2)
    assert weight.grad.is_cuda


def custom_backward():
    """gradient:DoubleBackward"""

    class Double(torch.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 2

        @staticmethod
        def backward(ctx, gradient):
            return gradient.cpu() * 2

    weight = ones(2, on="cuda:1", requires_grad=True)
    Double.apply(weight).sum().backward()
    assert (weight.grad.tolist(), str(weight.grad.device)) == ([2, 2], "cuda:1")


def hook():
    """operands:mul"""
    weight = ones(2, on="cuda:1", requires_grad=True)
    weight.register_hook(lambda gradient: gradient * (ones(2) + 2))
    weight.sum().backward()
    assert weight.grad.tolist() == [3, 3]


def checkpoint_recomputation():
    """operands:mul"""
    for is_reentrant in (True, False):
        weight = ones(2, on="cuda:1", requires_grad=True)
        checkpoint(lambda x: (x * ones(2)).square(), weight, use_reentrant=is_reentrant).sum().backward()
        assert weight.grad.tolist() == [2, 2]


def thread():
    """operands:mse_loss"""
    losses = []
    worker = threading.Thread(target=lambda: losses.append(F.mse_loss(ones(2, on="cuda:1"), ones(2))))
    worker.start()
    worker.join()
    assert losses[0].is_cuda


def stale_view():
    """stale-view:__setitem__"""
    table = nn.Embedding(3, 2)
    row = table.weight[1]
    nn.init.ones_(table.weight)
    table.cuda()
    x = ones(2, 2, on="cuda:0")
    x[0] = row
    x.sum().backward()
    assert table.weight.grad.is_cuda and table.weight.grad.tolist() == [[0, 0], [1, 1], [0, 0]]


def moved_mid_step():
    """moved-mid-step:backward"""
    for start in ("cuda:0", "cpu"):
        layer = nn.Linear(1, 1)
        first = layer.to(start)(ones(1, 1, on=start))
        second = layer.cuda(1)(ones(1, 1, on="cuda:1"))
        (first.cuda(1) + second).sum().backward()
        assert (layer.weight.grad.item(), str(layer.weight.grad.device)) == (2, "cuda:1")


def optimizer_state_on_another_gpu():
    """operands:step"""
    layer = nn.Linear(1, 1, bias=False).cuda(0)
    optimizer = torch.optim.SGD(layer.parameters(), 0.1, momentum=0.5)
    for gpu in (0, 1):
        optimizer.zero_grad()
        layer.cuda(gpu)(ones(1, on=gpu)).backward()
        optimizer.step()
    assert optimizer.state[layer.weight]["momentum_buffer"].item() == 1.5


def factory_in_a_trace():
    """operands:add"""
    traced = torch.jit.trace(lambda x: torch.add(x, torch.arange(2)), ones(2, on="cuda:1"), check_trace=False)
    result = traced(ones(2, on="cuda:1") * 2)
    assert (result.tolist(), str(result.device)) == ([2, 3], "cuda:1")


SCENARIOS = [value for value in list(globals().values()) if getattr(value, "__module__", "") == __name__][1:]

if __name__ == "__main__":
    for scenario in SCENARIOS:
        if scenario.__name__ in sys.argv[1:] or not sys.argv[1:]:
            scenario()
    print("ok")
