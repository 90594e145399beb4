"""Derivatives of the basic operators, views and products, against finite differences."""

import numpy as np
import pytest

import rushlight as torch
from rushlight.autograd import gradcheck, gradgradcheck
from support import require, to_device, to_numpy

ELEMENTWISE = ["neg", "abs", "sgn", "exp", "log", "sqrt", "sin", "cos", "sinh", "cosh", "acosh"]


def invertible(a):
    return a + 4 * torch.eye(a.shape[-1], dtype=a.dtype, device=a.device)


# Each is a function and the shapes of its arguments.
CASES = {
    **{name: (getattr(torch, name), (3,)) for name in ELEMENTWISE},
    "add": (lambda a, b: torch.add(a, b, alpha=3), (2, 1), (2,)),
    "sub": (lambda a, b: torch.sub(a, b, alpha=0.5), (), (2,)),
    "mul": (torch.mul, (2, 1), (1, 2)),
    "div": (torch.div, (2,), (2, 2)),
    "numbers": (lambda a: 2 / a - a * 3j + (1 - a) / 4, (2,)),
    "real with complex": (lambda a, b: a.real * (b + 1j), (2,), (2,)),
    "reshape": (lambda a: a.T.reshape(1, 6).squeeze().unsqueeze(1).view(3, 2), (2, 3)),
    "expand": (lambda a: a.expand(2, 2, 3), (2, 1)),
    "permute": (lambda a: a.permute(2, -3, 1).transpose(0, 1), (1, 2, 3)),
    "index": (lambda a: a[1, ::2] * a[0, 1:], (2, 3)),
    "diagonal": (lambda a: a.diagonal(1), (2, 3)),
    "overlapping as_strided": (lambda a: a.clone().as_strided((2, 2), (1, 1), 1), (4,)),
    "as_strided of expanded": (lambda a: a.clone().expand(2, 3).as_strided((2,), (2,)), (3,)),
    "parts": (lambda a: (a * 1j).conj().imag * (a + 1j).real, (2,)),
    "pairs": (lambda a: torch.view_as_complex(torch.view_as_real(a * 1j) * 2).conj(), (2,)),
    "copies": (lambda a: a.T.contiguous().clone().cpu(), (2, 2)),
    "sum": (lambda a: a.sum((0, -1)) * a.sum(1, keepdim=True) * a.mean(), (2, 2, 1)),
    "matmul": (torch.matmul, (2, 1, 2), (2, 2)),
    "matmul of vectors": (torch.matmul, (2,), (2,)),
    "bmm": (torch.bmm, (2, 1, 2), (2, 2, 1)),
    "addmm": (lambda c, a, b: torch.addmm(c, a, b.mH, beta=2, alpha=3), (2,), (1, 2), (2, 2)),
    "baddbmm": (
        lambda c, a: torch.baddbmm(c * 1j, a * 1j, a.mT + 0j, beta=1j, alpha=2 - 1j),
        (),
        (2, 1, 2),
    ),
    "solve": (lambda a, b: torch.linalg.solve(invertible(a), b), (2, 2), (2, 2, 1)),
    "solve for a vector": (lambda a, b: torch.linalg.solve(invertible(a), b), (2, 2, 2), (2,)),
    "solve from the right": (
        lambda a, b: torch.linalg.solve(invertible(a), b, left=False),
        (2, 2),
        (1, 2),
    ),
    "in place": (lambda a, b: a.clone().mul_(b).sinh_().div_(b).add_(a), (2,), (2,)),
    "in place on itself": (lambda a: (b := a.clone()).mul_(b), (2,)),
    "copy_ and fill_": (lambda a, b: a.clone().copy_(b) * a.clone().fill_(b[0]), (2, 2), (2,)),
    "addmm_": (lambda c, a: c.clone().addmm_(a, a, beta=2), (2, 2), (2, 2)),
}


def variables(shapes, dtype, device):
    rng = np.random.default_rng(0)
    for shape in shapes:
        values = rng.uniform(1.1, 1.5, shape)
        if dtype == "complex128":
            values = values * np.exp(1j * rng.uniform(-2.5, 2.5, shape))
        yield to_device(values, device).requires_grad_()


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize("name", CASES)
def test_against_finite_differences(device, name, dtype):
    function, *shapes = CASES[name]
    inputs = tuple(variables(shapes, dtype, device))
    assert gradcheck(function, inputs, rtol=1e-6, atol=1e-7)
    torch.manual_seed(0)
    assert gradgradcheck(function, inputs, rtol=1e-5, atol=1e-6)


def test_the_complex_convention(device):
    z = torch.tensor(3 + 4j, device=device, requires_grad=True)
    (z.real + 2 * z.imag + z.abs()).backward()
    assert z.grad.item() == pytest.approx(1.6 + 2.8j)


@pytest.mark.parametrize(
    ("function", "x", "slope"),
    [
        (torch.acosh, 1e30, 1e-30),
        (torch.acosh, 1 + 2**-20, (2**-19 + 2**-40) ** -0.5),
        (torch.sinh, 89.0, 2.2448064e38),
        (lambda x: 1e30 / x, 1e25, -1e-20),
        (lambda x: 1e-30 / x, 1e-25, -1e20),
        (torch.abs, 0.0, 0),
        (torch.abs, 3e38 + 3e38j, (1 + 1j) / 2**0.5),
    ],
)
def test_no_intermediate_overflows_or_cancels(device, function, x, slope):
    x = torch.tensor([x], device=device, requires_grad=True)
    function(x).backward()
    assert x.grad.item() == pytest.approx(slope, rel=1e-6, abs=0)


def test_a_number_beyond_float32_reaches_the_gradient(device):
    require(device, "float64")
    x = torch.ones(1, device=device, requires_grad=True)
    (x / 2.0**200).backward(torch.full_like(x, 2.0**100))
    assert x.grad.item() == 2.0**-100


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32"])
def test_a_gradient_has_its_tensors_dtype_device_and_strides(device, dtype):
    x = torch.ones(2, 3, dtype=require(device, dtype), device=device).T.requires_grad_()
    scale = torch.tensor(2.0, requires_grad=True)
    (x * scale * torch.arange(2, device=device)).cpu().double().sum().backward()
    assert (x.grad.dtype, x.grad.device, x.grad.stride()) == (x.dtype, x.device, (1, 3))
    assert to_numpy(x.grad).tolist() == [[0, 2]] * 3
    assert (scale.grad.device, scale.grad.item()) == (scale.device, 3)
