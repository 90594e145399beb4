"""Writes, also through views, give the right gradient or a clear error."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import rushlight as torch
from rushlight.autograd import gradcheck, gradgradcheck

VIEWS = [
    lambda x: x,
    lambda x: x.T,
    lambda x: x.conj(),
    lambda x: x.real,
    lambda x: x.imag if x.is_complex() else x,
    lambda x: x[-1] if x.dim() else x,
    lambda x: x[..., ::2] if x.dim() else x,
    lambda x: x.diagonal() if x.dim() == 2 else x[None],
]
WRITES = [
    lambda view, y: view.mul_(y),
    lambda view, y: view.copy_(y * y),
    lambda view, y: view.sin_(),
    lambda view, y: view.zero_(),
    lambda view, y: view.add_(view.sum() * y),
]
chains = st.lists(st.sampled_from(VIEWS), max_size=3)


def through(chain, tensor):
    for step in chain:
        tensor = step(tensor)
    return tensor


@settings(max_examples=60)
@given(
    st.lists(st.tuples(chains, st.sampled_from(WRITES)), min_size=1, max_size=3),
    chains,
    st.booleans(),
)
def test_random_writes_through_views(writes, watched, starts_constant):
    def program(x, y):
        base = torch.full((2, 3), 0.3 + 0.2j, dtype=x.dtype) if starts_constant else x.T * 1
        early_view = through(watched, base).unsqueeze(0)
        early_view = early_view.expand(2, *early_view.shape[1:])
        for chain, write in writes:
            write(through(chain, base), y)
        return early_view.sum(0) * y, base + x.T

    torch.manual_seed(0)
    inputs = [
        0.3 * torch.randn(3, 2, dtype=torch.complex128),
        torch.tensor(0.7, dtype=torch.float64),
    ]
    inputs = [tensor.requires_grad_() for tensor in inputs]
    assert gradcheck(program, inputs)
    assert gradgradcheck(program, inputs)


def test_filling_a_buffer_by_index(device):
    x = torch.tensor([2.0, 3.0], device=device, requires_grad=True)
    buffer = torch.zeros(3, 2, device=device)
    row = buffer[2]
    assert not row.requires_grad
    buffer[0] = x
    buffer[2] = buffer[0].clone() * x
    buffer[0, 1] = 0
    assert (row.requires_grad, row.is_leaf) == (True, False)
    (row.sum() + buffer[0].sum()).backward()
    assert x.grad.tolist() == [5, 6]


def test_an_overwritten_infinity_leaves_no_nan(device):
    x = torch.ones(2, device=device, requires_grad=True)
    y = x + 0
    y[0] = 0
    y.backward(torch.tensor([torch.inf, 1], device=device))
    assert x.grad.tolist() == [0, 1]


def test_a_saved_tensor_that_was_changed_is_refused():
    y = torch.ones(2, requires_grad=True).exp()
    y.detach()[0] = 5
    with pytest.raises(RuntimeError, match=r"ExpBackward0: .* at version 1, expected version 0"):
        y.sum().backward()


def test_only_what_is_needed_is_saved():
    x, constant = torch.ones(2, requires_grad=True), torch.full((2,), 3.0)
    y = x + 0
    product = y * constant
    y.zero_()
    product.sum().backward()
    assert x.grad.tolist() == [3, 3]


def test_data_goes_unnoticed():
    x = torch.tensor([2.0], requires_grad=True)
    y = x * x
    x.data[0] += 1
    y.backward()
    assert (x._version, x.grad.tolist()) == (0, [6])

    x.data, x.grad = torch.ones(3, dtype=torch.float64), None
    x.sum().backward()
    assert (x.is_leaf, x.grad.dtype, x.grad.tolist()) == (True, torch.float64, [1, 1, 1])


def test_data_is_watched_once_it_is_saved():
    data = torch.ones(1).data
    y = torch.ones(1, requires_grad=True) * data
    data.add_(1)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        y.backward()


def test_leaves_change_under_no_grad():
    x = torch.ones(4).view(2, 2).requires_grad_()
    with torch.no_grad():
        x[0] -= 1
    x.sum().backward()
    assert (x.is_leaf, x.tolist(), x.grad.tolist()) == (True, [[0, 0], [1, 1]], [[1, 1]] * 2)


def view_without_grad(x):
    with torch.no_grad():
        return torch.zeros(4)[:2]


@pytest.mark.parametrize(
    ("write", "message"),
    [
        (lambda x: x.add_(1), "add_: a leaf Variable that requires grad"),
        (lambda x: x[0].zero_(), "zero_: a view of a leaf"),
        (lambda x: view_without_grad(x).copy_(x), "made in no_grad mode"),
        (lambda x: torch.sin(x, out=torch.empty(2)), "sin: .* out= do not support"),
        (lambda x: torch.neg(torch.ones(2), out=x), "out= do not support"),
        (lambda x: torch.mean(x, out=torch.empty(())), "out= do not support"),
        (lambda x: x.resize_(3), "cannot resize"),
        (lambda x: x.numpy(), r"call detach\(\)"),
    ],
)
def test_what_would_lose_a_gradient_is_refused(write, message):
    x = torch.ones(2, requires_grad=True)
    with pytest.raises(RuntimeError, match=message):
        write(x)
    assert (x.tolist(), x.is_leaf) == ([1, 1], True)


def test_a_view_follows_a_base_that_was_detached_and_then_written():
    old, new = torch.ones(2, requires_grad=True), torch.ones(2, requires_grad=True)
    base = old * 2
    view = base[0]
    base.detach_().add_(new)
    view.backward()
    assert old.grad is None
    assert new.grad.tolist() == [1, 0]


@pytest.mark.parametrize("dtype", [torch.float64, torch.complex128])
@pytest.mark.parametrize("name", ["tanh", "sigmoid", "expm1", "rsqrt", "tan"])
def test_a_function_may_be_added_to_its_own_input(name, dtype):
    def step(x):
        state = x.clone()
        state += getattr(state, name)()
        return state

    values = [0.3 + 0.2j, 1.1 - 0.4j] if dtype.is_complex else [0.3, 1.1]
    x = torch.tensor(values, dtype=dtype, requires_grad=True)
    assert torch.autograd.gradcheck(step, x)
    assert torch.autograd.gradgradcheck(step, x)


@pytest.mark.parametrize(
    "function",
    [
        *(torch.fmax, torch.fmin, torch.fmod, torch.remainder),
        lambda x, y: (x * y).sinc(),
        lambda x, y: (x * y).erfinv(),
        lambda x, y: torch.stack([x, y]).renorm(2, 0, 0.5),
    ],
)
def test_results_that_pytorch_does_not_keep_may_be_overwritten(function):
    x, y = torch.tensor([[0.3, 0.9], [0.7, 0.4]], dtype=torch.float64)
    inputs = x.clone().requires_grad_(), y.clone().requires_grad_()
    assert torch.autograd.gradcheck(lambda *each: function(*each).mul_(2), inputs)


@pytest.mark.parametrize("dtype", [torch.float16, torch.float64])
def test_a_view_outlives_a_change_of_its_base_to_another_precision(dtype):
    base = torch.ones(5, requires_grad=True)
    view = base[3:]
    base.data = base.data.to(dtype)
    (view * torch.tensor([2.0, 3.0])).sum().backward()
    assert (base.grad.dtype, base.grad.tolist()) == (dtype, [0, 0, 0, 2, 3])
