"""The passes over many tensors: every length, layout and dtype, against NumPy."""

import math

import numpy as np
import pytest

import rushlight as torch
from rushlight.nn.utils import clip_grad_norm_, clip_grad_value_, get_total_norm
from support import require, to_device, to_doubles, to_numpy

# Around a vector, a CPU's block and grain, and a GPU's chunk.
LENGTHS = [1, 3, 15, 16, 17, 0, 513, 8191, 8192, 8193, 40001]


def randoms(lengths, seed=0):
    rng = np.random.default_rng(seed)
    return [rng.normal(size=length).astype(np.float32) for length in lengths]


def with_gradients(params, grads):
    for param, grad in zip(params, grads, strict=True):
        param.grad = grad
    return params


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.parametrize("offset", [0, 1])
def test_adamw_rounds_once_and_stays_within_its_tensors(device, dtype, offset):
    dtype = require(device, dtype)
    wholes = [to_device(x, device).to(dtype) for x in randoms([n + 2 for n in LENGTHS])]
    params = [whole[offset : offset + n] for whole, n in zip(wholes, LENGTHS, strict=True)]
    with_gradients(params, [to_device(x, device).to(dtype) for x in randoms(LENGTHS, 1)])
    expected = list(map(to_doubles, wholes))
    for whole, param in zip(expected, params, strict=True):
        part, grad = whole[offset : offset + len(param)], to_doubles(param.grad)
        part -= 0.1 * (0.5 * part + grad / (abs(grad) + 0.25))
    torch.optim.AdamW(params, lr=0.1, eps=0.25, weight_decay=0.5).step()
    noise = 1e-15 if dtype is torch.float64 else 5e-7
    for whole, values in zip(wholes, expected, strict=True):
        np.testing.assert_allclose(to_doubles(whole), values, torch.finfo(dtype).eps / 2, noise)


def test_more_tensors_than_one_table_holds(device):
    lengths = [1 + i % 5 for i in range(1100)]
    values, slopes = (np.arange(sum(lengths), dtype=np.float32) * k for k in (3, 2))
    params, grads = (to_device(x, device).split(lengths) for x in (values, slopes))
    torch.optim.SGD(with_gradients(params, grads), lr=0.5).step()
    np.testing.assert_array_equal(to_numpy(torch.cat(params)), values - slopes / 2)
    assert get_total_norm(grads).item() == pytest.approx(np.linalg.norm(slopes), rel=1e-6)


LAYOUTS = {
    "contiguous": lambda x: x,
    "transposed": lambda x: x.mT.contiguous().mT,
    "with_gaps": lambda x: x.repeat_interleave(2, 1)[:, ::2],
    "conjugate": lambda x: x.conj().resolve_conj().conj(),
}


@pytest.mark.parametrize("of_param", LAYOUTS)
@pytest.mark.parametrize("of_grad", LAYOUTS)
def test_layouts(device, of_param, of_grad):
    start, slope = (x.view(np.complex64).reshape(5, 7) for x in randoms([70, 70]))
    param = LAYOUTS[of_param](to_device(start, device))
    param.grad = LAYOUTS[of_grad](to_device(slope, device))
    optimizer = torch.optim.SGD([param], lr=0.5, momentum=0.5)
    optimizer.step()
    optimizer.step()
    np.testing.assert_allclose(to_numpy(param), start - 1.25 * slope, atol=1e-6)
    np.testing.assert_allclose(to_numpy(optimizer.state[param]["momentum_buffer"]), 1.5 * slope)
    assert get_total_norm(param.grad).item() == pytest.approx(np.linalg.norm(slope), rel=1e-6)


def test_parameters_that_share_memory_each_take_their_step(device):
    whole = torch.zeros(50000, device=device)
    params = [whole[:30000], whole[10000:], whole[:]]
    torch.optim.SGD(with_gradients(params, [torch.ones_like(p) for p in params]), lr=1).step()
    np.testing.assert_array_equal(to_numpy(whole), np.repeat([-2, -3, -2], [10000, 20000, 20000]))


@pytest.mark.parametrize("rate_device", ["cpu", None])
def test_one_group_on_several_devices_with_a_tensor_for_a_rate(device, rate_device):
    places = [(device, torch.float32), ("cpu", torch.float16), (device, torch.bfloat16)]
    params = [torch.ones(9, device=where, dtype=dtype) for where, dtype in places]
    params.append(torch.ones(9, device="meta"))
    rate = torch.tensor([0.25], device=rate_device or device)
    with_gradients(params, [p * 2 for p in params])
    torch.optim.Adam(params, lr=rate, betas=(rate * 2, rate[0]), eps=0).step()
    for param in params[:3]:
        np.testing.assert_allclose(to_doubles(param), 0.75, rtol=1e-6)
    assert get_total_norm([p.grad for p in params[:3]]).item() == pytest.approx(108**0.5)


def test_a_step_counts_as_a_write(device):
    param = torch.ones(3, device=device, requires_grad=True)
    loss = (param * param).sum()
    loss.backward(retain_graph=True)
    torch.optim.Adam([param]).step()
    with pytest.raises(RuntimeError, match="place"):
        loss.backward()


def test_state_may_be_moved_along_with_the_model(device):
    param = torch.ones(3)
    param.grad = torch.ones(3)
    optimizer = torch.optim.Adam([param], lr=0.25, eps=0)
    optimizer.step()
    param.data, param.grad = param.to(device), param.grad.to(device)
    state = optimizer.state[param]
    state.update({key: value.to(device) for key, value in state.items()})
    optimizer.step()
    np.testing.assert_allclose(to_numpy(param), 0.5, rtol=1e-6)
    assert (state["step"].item(), state["step"].device.type) == (2, "cpu")


def test_a_bad_state_is_refused_before_anything_is_written(device):
    params = [torch.ones(n, device=device) for n in (2, 3)]
    optimizer = torch.optim.Adam(with_gradients(params, [p.clone() for p in params]), lr=0)
    optimizer.step()
    optimizer.param_groups[0]["lr"] = 1
    optimizer.state[params[1]]["exp_avg"] = torch.zeros(2, device=device)
    with pytest.raises(RuntimeError, match=r"exp_avgs\[1\] is float32 of shape \[2\]"):
        optimizer.step()
    assert params[0].tolist() == [1, 1]
    assert optimizer.state[params[0]]["step"] == 1


@pytest.mark.parametrize("name", ["Adam", "Adamax", "RMSprop", "Adagrad", "Adadelta"])
def test_zero_gradients_move_nothing_and_nan_spreads_no_further(device, name):
    param = torch.ones(21, device=device)
    param.grad = to_device(np.array([0] * 20 + [np.nan], np.float32), device)
    getattr(torch.optim, name)([param]).step()
    np.testing.assert_array_equal(to_numpy(param), [1] * 20 + [np.nan])


def test_centered_rmsprop_survives_a_steady_gradient(device):
    param = torch.zeros(64, device=device)
    param.grad = to_device(randoms([64])[0], device)
    optimizer = torch.optim.RMSprop([param], alpha=0.3, centered=True)
    for _ in range(30):
        optimizer.step()
    assert param.isfinite().all()


@pytest.mark.parametrize(
    ("dtype", "scale"),
    [("float32", 1), ("float32", 1e30), ("float32", 1e-30), ("float64", 1e30), ("float16", 100)],
)
@pytest.mark.parametrize("order", [2, math.inf])
def test_norms_keep_their_range(device, dtype, scale, order):
    tensors = [to_device((x * scale).astype(dtype), device) for x in randoms(LENGTHS)]
    tensors.append(tensors[-1][1:])
    norm = get_total_norm(tensors, order)
    assert norm.dtype == tensors[0].dtype
    values = np.concatenate(list(map(to_doubles, tensors)))
    expected = math.hypot(*values) if order == 2 else abs(values).max()
    assert norm.item() == pytest.approx(expected, rel=4 * torch.finfo(norm.dtype).eps, abs=0)


@pytest.mark.parametrize("order", [2, math.inf])
@pytest.mark.parametrize("position", [0, 8500, 9000])
@pytest.mark.parametrize("value", [math.nan, -math.inf])
def test_one_bad_element_shows_in_the_norm(device, order, position, value):
    param = torch.ones(9001, device=device)
    param.grad = param.clone()
    param.grad[position] = value
    np.testing.assert_equal(get_total_norm([param, param.grad], order).item(), abs(value))
    with pytest.raises(RuntimeError, match="non-finite"):
        clip_grad_norm_(param, 1, order, error_if_nonfinite=True)
    assert param.grad[1] == 1


def test_clipping_values_keeps_nan(device):
    values = np.array([-np.inf, -3, -0.5, 0, 1.5, 7, np.nan] * 5, np.float32)
    param = torch.zeros(35, device=device)
    param.grad = to_device(values, device)
    clip_grad_value_([param, torch.zeros(1)], 2)
    np.testing.assert_array_equal(to_numpy(param.grad), values.clip(-2, 2))


def test_nothing_to_clip():
    assert clip_grad_norm_([torch.ones(2)], 1) == 0
    with pytest.warns(UserWarning, match="empty generator"):
        clip_grad_norm_((p for p in ()), 1)
