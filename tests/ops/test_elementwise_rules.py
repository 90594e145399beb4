"""What all element-wise operators share: promotion, devices, outputs and overlap."""

import numpy as np
import pytest

import rushlight as torch
from support import require, to_device


def operand(description):
    """A number as it is, "float16" as a vector and "float16 0-d" as a 0-d tensor."""
    if not isinstance(description, str):
        return description
    dtype, *zero_dim = description.split()
    return torch.ones(() if zero_dim else (2,), dtype=getattr(torch, dtype))


@pytest.mark.parametrize(
    ("first", "second", "result"),
    [
        ("uint8", "int8", "int16"),
        ("uint32", "int8", "int64"),
        ("bool", "uint16", "uint16"),
        ("int64", "float16", "float16"),
        ("float16", "bfloat16", "float32"),
        ("float64", "complex64", "complex128"),
        ("int8", "int64 0-d", "int8"),
        ("int8", "float64 0-d", "float64"),
        ("float32", "complex128 0-d", "complex64"),
        ("int8 0-d", "int64 0-d", "int64"),
        ("int8 0-d", 1, "int8"),
        ("bool", 1, "int64"),
        ("int64", 1.0, "float32"),
        ("float16", 1.0, "float16"),
        ("float64", 1j, "complex128"),
        ("int8", 1j, "complex64"),
    ],
)
def test_promotion(first, second, result):
    a, b = operand(first), operand(second)
    assert (a * b).dtype == (b * a).dtype == getattr(torch, result)


def test_result_rules():
    whole = torch.arange(1, 3)
    assert (whole / whole).dtype == whole.sinh().dtype == torch.float32
    assert (whole * 1j).abs().dtype == torch.float32
    assert (whole < 1.5).tolist() == [True, False]


def test_numbers_are_not_narrowed_before_use(device):
    def make(value, dtype):
        return torch.tensor([value], dtype=require(device, dtype), device=device)

    assert (make(0.5, "float16") * 70000).item() == 35008
    assert (make(200, "uint8") < 300).item()
    assert (make(1, "int32") < 2**40).item()
    assert (make(200, "uint8") + 100).item() == 44
    assert (make(0.1, "float16") == 0.1).item()
    with pytest.raises(RuntimeError, match="gt: the value -1 cannot be converted to uint64"):
        make(1, "uint64").gt(-1)


def test_a_number_beyond_float32_is_not_lost(device):
    require(device, "float64")
    assert (torch.tensor([2.0**-100], device=device) * 2.0**200).item() == 2.0**100
    assert (torch.tensor([2.0**100], device=device) * 2.0**-200).item() == 2.0**-100


def test_a_cpu_scalar_tensor_goes_with_any_device(device):
    result = torch.tensor(10.0) - torch.ones(2, device=device)
    assert (result.device.type, result.tolist()) == (torch.device(device).type, [9, 9])


def test_results_keep_the_memory_order():
    x = torch.empty(2, 3, 4).permute(2, 0, 1)
    assert x.sinh().stride() == (x + torch.empty(3)).stride() == (1, 12, 4)
    assert (torch.empty(4, 2, 3) + x).stride() == (6, 3, 1)


def test_meta_gives_shapes_without_data():
    x = torch.empty(10**6, 1, 8, dtype=torch.complex64, device="meta")
    result = torch.linalg.solve(x.mH @ x, (x.abs() * 1j).mT).sum(-1)
    assert (result.shape, result.dtype) == ((10**6, 8), torch.complex64)
    assert result.device.type == "meta"
    with pytest.raises(NotImplementedError, match="holds no data"):
        result.cpu()


def test_out_is_resized_and_converted(device):
    out = torch.empty(0, device=device)
    small = torch.tensor([100, 27], dtype=torch.int8, device=device)
    assert torch.add(small, small, out=out) is out
    assert out.tolist() == [-56, 54]


@pytest.mark.parametrize(
    ("written", "read"),
    [(np.s_[:, 0], np.s_[:, 1]), (np.s_[::2], np.s_[1::2]), (np.s_[:, 1:], np.s_[:, :-1])],
)
def test_interleaved_operands_give_the_right_answer(device, written, read):
    array = np.arange(40 * 50, dtype="float32").reshape(40, 50)
    added, copied = to_device(array, device), to_device(array, device)
    added[written].add_(added[read])
    copied[written].copy_(copied[read])
    expected = array.copy()
    expected[written] = array[read]
    assert copied.tolist() == expected.tolist()
    expected[written] += array[written]
    assert added.tolist() == expected.tolist()


@pytest.mark.parametrize(
    ("use", "message"),
    [
        (lambda x: x + x[:, :2], r"add: other has shape \[3, 2\]; .* broadcasts with \[3, 3\]"),
        (lambda x: x + x.to("meta"), "add: other is on meta; expected the same device as input"),
        (lambda x: x[0].mul_(x + 1), r"mul_: input has shape \[3\]; expected the result's"),
        (lambda x: x.add_(1j), "add_: input has dtype float32; .* complex64 can be cast to"),
        (lambda x: x.add(x, alpha=1j), "add: alpha is .* expected a real number"),
        (lambda x: -(x > 0), "neg: input has dtype bool; expected uint8"),
        (lambda x: x.add_(x.T), "add_: the written tensor input overlaps other"),
        (lambda x: x.sub_(x[0]), "sub_: the written tensor input overlaps other"),
        (lambda x: torch.exp(x[:2], out=x[1:]), "exp: the written tensor out overlaps input"),
        (lambda x: x[1:].copy_(x[:2]), "copy_: .* overlaps other"),
        (lambda x: torch.mm(x, x, out=x), "mm: the written tensor out overlaps input"),
        (lambda x: torch.neg(x, out=x[0]), "neg: .* cannot be resized"),
        (lambda x: x[0].expand(2, 3).neg_(), r"neg_: .* strides \[0, 1\], so its elements overlap"),
        (lambda x: x.as_strided((2, 2), (1, 1)).neg_(), "its elements overlap"),
        (lambda x: torch.cos(x, out=x.to("meta")), "cos: out is on meta"),
    ],
)
def test_a_refused_call_changes_nothing(device, use, message):
    x = torch.arange(9.0, device=device).view(3, 3)
    with pytest.raises(RuntimeError, match=message):
        use(x)
    assert (x.flatten().tolist(), x._version) == (list(range(9)), 0)


def test_a_writable_tensor_is_asked_for():
    array = np.zeros(3)
    array.flags.writeable = False
    with pytest.raises(RuntimeError, match="add_: input borrows read-only memory"):
        torch.from_numpy(array).add_(1)


def test_copies_between_devices_convert_broadcast_and_skip_gaps(device):
    remote = torch.zeros(3, 4, device=device)
    remote[:, ::2].copy_(torch.tensor([1.5, 2.5], dtype=torch.float64))
    host = torch.zeros(2, 4, 3, dtype=torch.int16)
    host.mT.copy_(remote[0])
    assert remote.tolist() == [[1.5, 0, 2.5, 0]] * 3
    assert host.mT.tolist() == [[[1, 0, 2, 0]] * 3] * 2
    assert remote.to(device) is remote


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
def test_a_comparison_rounds_a_0d_tensor_to_the_promoted_dtype(device, dtype):
    x = torch.tensor([0.1, 0.2], dtype=dtype, device=device)
    for tenth in (torch.tensor(0.1), torch.tensor(0.1, device=device)):
        assert (x == tenth).tolist() == [True, False]
        assert (tenth < x).tolist() == [False, True]
