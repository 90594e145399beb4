"""Autocast and the scaling of losses."""

import math
import pickle
import threading

import pytest

import rushlight as torch
from backlog import on_gpus
from rushlight import nn
from support import require


def test_products_are_narrowed_and_gradients_are_not(device):
    weight = torch.full((2, 2), 1 + 2**-10, device=device, requires_grad=True)
    with torch.autocast(device, torch.bfloat16):
        product = weight @ weight
        assert (product.dtype, product.tolist()) == (torch.bfloat16, [[2, 2], [2, 2]])
        assert product.prod().dtype == torch.float32
        assert product.prod(dtype=torch.float16).dtype == torch.float16
        product.sum().backward()
    assert (weight.grad.dtype, weight.grad.tolist()) == (torch.float32, [[4, 4], [4, 4]])
    assert (weight @ weight).dtype == torch.float32


def test_what_is_left_alone(device):
    x = torch.full((1, 1), 1 + 2**-12, device=device, requires_grad=True)
    square, exact = x @ x, (1 + 2**-12) ** 2
    with torch.autocast(device, torch.bfloat16):
        square.backward()
        assert x.grad.item() == 2 + 2**-11
        with torch.no_grad():
            assert torch.mm(x, x, out=torch.empty_like(x)).item() == pytest.approx(exact)
            assert torch.zeros_like(x).addmm_(x, x).item() == pytest.approx(exact)
        assert torch.linalg.pinv(x).item() == pytest.approx(1 / x.item())
        assert (x.int() @ x.int()).dtype == torch.int32
        with torch.autocast(device, enabled=False):
            assert (x @ x).dtype == torch.float32
        assert (x @ x).dtype == torch.bfloat16

        seen = []
        thread = threading.Thread(target=lambda: seen.append((x @ x).dtype))
        thread.start()
        thread.join()
        assert seen == [torch.float32]
        wide = x.to(require(device, "float64"))
        assert (wide @ wide).dtype == torch.float64


@on_gpus
def test_a_gpu_widens_what_needs_range(device):
    x = torch.full((4,), 300.0, device=device, dtype=torch.float16)
    with torch.autocast(device):
        assert (x**2).sum().item() == 360000
        assert x.softmax(0).dtype == x.dot(x.float()).dtype == torch.float32
        assert (torch.ones(1, 1) @ torch.ones(1, 1)).dtype == torch.float32
        with pytest.raises(RuntimeError, match="unsafe to autocast"):
            nn.functional.binary_cross_entropy(x / 600, x / 600)


@pytest.mark.parametrize("cache_enabled", [True, False])
def test_a_parameter_is_cast_once_until_it_changes(cache_enabled):
    weight, x = torch.ones(1, 1, requires_grad=True), torch.ones(1, 1)
    with torch.autocast("cpu", cache_enabled=cache_enabled):
        with torch.no_grad():
            x @ weight
        first, second = (torch.mm(x, weight).grad_fn.next_functions[1][0] for _ in range(2))
        assert first is not None
        assert (first == second) is cache_enabled
        with torch.no_grad():
            weight += 1
        assert (x @ weight).item() == 2
        weight.data = torch.full((1, 1), 3.0)
        assert (x @ weight).item() == 3
    weight.data += 1
    with torch.autocast("cpu"):
        assert (x @ weight).item() == 4


def test_a_decorator_restores_the_state_after_an_error():
    @torch.cpu.amp.autocast(dtype=torch.float16)
    def failing():
        assert torch.is_autocast_cpu_enabled()
        raise KeyError(torch.get_autocast_dtype("cpu"))

    with pytest.raises(KeyError, match="float16"):
        failing()
    assert not torch.is_autocast_enabled("cpu")
    assert torch.get_autocast_dtype("cpu") == torch.bfloat16
    with pytest.warns(UserWarning, match="turned off"), torch.autocast("cpu", torch.float64):
        assert not torch.is_autocast_enabled("cpu")


@pytest.mark.parametrize("cast_inputs", [None, torch.float32])
def test_custom_functions(device, cast_inputs):
    seen = []

    class Square(torch.autograd.Function):
        @staticmethod
        @torch.amp.custom_fwd(device_type=device, cast_inputs=cast_inputs)
        def forward(ctx, x):
            return x @ x

        @staticmethod
        @torch.amp.custom_bwd(device_type=device)
        def backward(ctx, grad):
            seen.append((grad.float() @ grad.float()).dtype)
            return grad

    x = torch.ones(1, 1, device=device, dtype=torch.float16, requires_grad=True)
    with torch.autocast(device, torch.bfloat16):
        result = Square.apply(x)
    result.backward()
    assert [result.dtype] == seen == [cast_inputs or torch.bfloat16]


def test_the_scale_grows_and_backs_off(device):
    param = torch.zeros(20, device=device, requires_grad=True)
    optimizer = torch.optim.SGD([param], lr=1)
    scaler = torch.amp.GradScaler(device, init_scale=8, growth_interval=2)
    history = []
    for slope in (1, 1, math.inf, 1, math.nan, 1, 1):
        optimizer.zero_grad()
        scaler.scale(param[19] * slope).backward()
        scaler.step(optimizer)
        scaler.update()
        history.append((scaler.get_scale(), -param[19].item()))
        saved, scaler = scaler.state_dict(), getattr(torch, device).amp.GradScaler()
        scaler.load_state_dict(saved)
        scaler = pickle.loads(pickle.dumps(scaler))
    assert history == [(8, 1), (16, 2), (8, 2), (8, 3), (4, 3), (4, 4), (8, 5)]


def test_scaling_saves_a_gradient_that_float16_would_lose(device):
    layer = nn.Linear(1, 1, device=device)
    optimizer, scaler = torch.optim.SGD(layer.parameters()), torch.amp.GradScaler(device)
    with torch.autocast(device, torch.float16):
        loss = layer(torch.ones(1, device=device)).float().sum() * 2**-28
    scaler.scale(loss).backward()
    scaler.unscale_(optimizer)
    assert layer.weight.grad.item() == 2**-28
    with pytest.raises(RuntimeError, match="already been unscaled"):
        scaler.unscale_(optimizer)
    scaler.step(optimizer)
    with pytest.raises(RuntimeError, match="already been stepped"):
        scaler.step(optimizer)


def test_sparse_gradients_are_unscaled(device):
    table = nn.Embedding(3, 1, sparse=True, _weight=torch.zeros(3, 1, device=device))
    optimizer, scaler = torch.optim.SGD(table.parameters(), lr=1), torch.amp.GradScaler(device)
    scaler.scale(table(torch.tensor([2, 0, 2], device=device)).sum()).backward()
    scaler.step(optimizer)
    assert table.weight.flatten().tolist() == [-1, 0, -2]


def test_a_disabled_scaler_only_steps():
    from rushlight.cuda.amp import GradScaler

    param = torch.zeros((), requires_grad=True)
    scaler = GradScaler(enabled=False)
    scaler.scale(param * 3).backward()
    scaler.step(torch.optim.SGD([param], lr=1))
    scaler.update()
    assert (param.item(), scaler.get_scale(), scaler.state_dict()) == (-3, 1, {})
