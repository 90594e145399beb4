"""The expected texts are PyTorch 2.14's; tests/reference compares many more with it directly."""

import pytest

import rushlight as torch

inf, nan = torch.inf, torch.nan


@pytest.mark.parametrize(
    ("make", "text"),
    [
        (lambda: torch.tensor(3), "tensor(3)"),
        (lambda: torch.tensor([True, False]), "tensor([ True, False])"),
        (lambda: torch.tensor([1.0, -20.0]), "tensor([  1., -20.])"),
        (lambda: torch.tensor([0.5, nan, -inf]), "tensor([0.5000,    nan,   -inf])"),
        (lambda: torch.tensor([1e-5, 1.0]), "tensor([1.0000e-05, 1.0000e+00])"),
        (lambda: torch.tensor([1 + 2.5j, -1j]), "tensor([1.+2.5000j, -0.-1.0000j])"),
        (lambda: torch.ones(2, dtype=torch.int8), "tensor([1, 1], dtype=torch.int8)"),
        (lambda: torch.empty(0, dtype=torch.int64), "tensor([], dtype=torch.int64)"),
        (lambda: torch.empty(2, 0), "tensor([], size=(2, 0))"),
        (lambda: torch.empty(2, device="meta"), "tensor(..., device='meta', size=(2,))"),
        (lambda: torch.arange(2000), "tensor([   0,    1,    2,  ..., 1997, 1998, 1999])"),
        (
            lambda: torch.arange(4).view(2, 1, 2),
            "tensor([[[0, 1]],\n\n        [[2, 3]]])",
        ),
        (
            lambda: torch.zeros(20, dtype=torch.float64),
            "tensor([" + ", ".join(["0."] * 20) + "],\n       dtype=torch.float64)",
        ),
    ],
)
def test_prints_as_pytorch(make, text):
    assert repr(make()) == text


def test_names_the_device_and_resolves_lazy_views(device):
    tensor = torch.tensor([1 + 2j], device=device).conj()
    remark = "" if device == "cpu" else f", device='{tensor.device}'"
    assert repr(tensor) == f"tensor([1.-2.j]{remark})"


def test_a_huge_tensor_is_not_copied_whole(device):
    text = repr(torch.ones((), device=device).expand(10**9, 10**9))
    assert text.count("1.") == 36
