"""Python's operators and conversions on tensors."""

import operator

import numpy as np
import pytest

import rushlight as torch
from support import NUMPY_DTYPES, to_device

LEFT = np.array([1.0, -2.0, 4.0], dtype=np.float32)
RIGHT = np.array([2.0, -2.0, 0.5], dtype=np.float32)
ARITHMETIC = ["add", "sub", "mul", "truediv", "floordiv", "mod", "pow"]


@pytest.mark.parametrize("name", [*ARITHMETIC, "eq", "ne", "lt", "le", "gt", "ge"])
def test_a_binary_operator_takes_tensors_and_numbers_on_either_side(name):
    apply = getattr(operator, name)
    left, right = torch.tensor(LEFT), torch.tensor(RIGHT)
    assert apply(left, right).tolist() == apply(LEFT, RIGHT).tolist()
    for number in (2, 2.0, np.float32(2), np.int64(2)):
        assert apply(left, number).tolist() == apply(LEFT, 2).tolist()
        assert apply(number, right).tolist() == apply(2, RIGHT).tolist()
        assert isinstance(apply(number, right), torch.Tensor)


@pytest.mark.parametrize("size", [3, 30_000])
@pytest.mark.parametrize("name", ARITHMETIC)
def test_an_augmented_assignment_writes_in_place(name, size):
    left, right = np.resize(LEFT, size), np.resize(RIGHT, size)
    x = torch.tensor(left)
    assert getattr(operator, f"i{name}")(x, torch.tensor(right)) is x
    assert x.tolist() == getattr(operator, name)(left, right).tolist()


@pytest.mark.parametrize("name", ["and", "or", "xor", "lshift", "rshift"])
def test_the_operators_on_bits(name):
    apply, x = getattr(operator, f"__{name}__"), torch.tensor([6])
    assert (apply(x, 3).item(), apply(300, x).item()) == (apply(6, 3), apply(300, 6))
    assert getattr(operator, f"i{name}")(x, torch.tensor(2)) is x
    assert x.item() == apply(6, 2)


def test_unary_operators_and_the_matrix_product():
    x = torch.tensor(LEFT)
    assert ((-x).tolist(), abs(x).tolist(), (x @ x).item()) == ([-1, 2, -4], [1, 2, 4], 21)
    with pytest.raises(RuntimeError, match="bool"):
        _ = +torch.tensor(True)


def test_another_type_gets_its_turn():
    class Other:
        def __radd__(self, left):
            return "theirs"

        __rmatmul__ = __radd__

    x = torch.ones(1)
    assert x + Other() == x @ Other() == operator.iadd(x, Other()) == "theirs"
    assert (x == None, x != "text") == (False, True)  # noqa: E711
    with pytest.raises(TypeError, match="unsupported operand"):
        x - "text"
    with pytest.raises(TypeError, match="unsupported operand"):
        pow(x, 2, 3)


def test_one_element_converts_to_a_python_number(device):
    x = torch.tensor([[-2.5]], device=device)
    assert (float(x), int(x), complex(x), bool(x), x.item()) == (-2.5, -2, -2.5 + 0j, True, -2.5)
    assert "abc"[torch.tensor(1, device=device)] == "b"


def test_conversions_lose_nothing():
    assert int(torch.tensor(1e30, dtype=torch.float64)) == int(1e30)
    assert int(torch.tensor(2**64 - 1, dtype=torch.uint64)) == 2**64 - 1
    assert type(operator.index(torch.tensor(True))) is int
    assert complex(torch.tensor(1 + 2j).conj()) == 1 - 2j
    assert [bool(torch.tensor(value)) for value in (0, -0.0, 0j, 1j, torch.nan)] == [0, 0, 0, 1, 1]


@pytest.mark.parametrize(
    ("convert", "data", "exception"),
    [
        (bool, [1, 2], RuntimeError),
        (bool, [], RuntimeError),
        (int, [1, 2], ValueError),
        (int, torch.nan, ValueError),
        (int, torch.inf, OverflowError),
        (int, 1j, RuntimeError),
        (float, 1j, RuntimeError),
        (operator.index, 1.0, TypeError),
        (operator.index, [1, 2], TypeError),
        (len, 1, TypeError),
        (iter, 1, TypeError),
    ],
)
def test_a_conversion_without_meaning_is_refused(convert, data, exception):
    with pytest.raises(exception):
        convert(torch.tensor(data))


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_tolist_gives_the_numbers_that_numpy_gives(device, dtype):
    array = np.arange(-3, 3).reshape(2, 3).astype(dtype)
    assert repr(to_device(array, device).T.tolist()) == repr(array.T.tolist())


def test_tolist_of_odd_shapes_and_lazy_views():
    assert torch.tensor(2).tolist() == 2
    assert torch.empty(2, 0, 3).tolist() == [[], []]
    assert torch.tensor([1]).expand(2, 2).tolist() == [[1, 1], [1, 1]]
    lazy = torch.tensor([1 + 2j], dtype=torch.complex128).conj()
    assert (lazy.tolist(), lazy.imag.tolist()) == ([1 - 2j], [-2])


def test_a_tensor_is_a_sequence_of_views():
    x = torch.arange(4).view(2, 2)
    first, second = x
    assert (len(x), first.tolist(), second._base is first._base) == (2, [0, 1], True)
    assert (3 in x, 4 in x) == (True, False)


def test_format_treats_a_0d_tensor_as_its_number():
    assert f"{torch.tensor(2.5):.2f} {torch.tensor(3)} {torch.tensor([3])}" == "2.50 3 tensor([3])"
    with pytest.raises(TypeError, match="format"):
        format(torch.tensor([3]), "d")


def test_attributes_describe_a_view():
    base = torch.zeros(3, 4, dtype=torch.int16)
    x = base[1:].T
    assert (x.shape, x.size(), x.size(-1), x.ndim, x.dim(), x.numel()) == (
        (4, 2),
        (4, 2),
        2,
        2,
        2,
        8,
    )
    assert (x.stride(), x.stride(dim=1), x.storage_offset()) == ((1, 4), 4, 4)
    assert (x.itemsize, x.element_size(), x.nbytes) == (2, 2, 16)
    assert x.data_ptr() == base.data_ptr() + 8
    assert (x.is_contiguous(), x.is_signed(), x.requires_grad) == (False, True, False)
    assert (x.layout, base._base, x._is_view()) == (torch.strided, None, True)
    x.add_(1)
    assert base._version == 1
    with pytest.raises(IndexError):
        x.size(2)
    with pytest.raises(AttributeError, match="shape"):
        x.shape = (8,)


def test_bytes_beyond_an_int64_are_an_error():
    assert torch.ones(1).expand(2**60).nbytes == 2**62
    with pytest.raises(RuntimeError, match=r"nbytes: .*expected fewer than 2\^63 bytes"):
        _ = torch.ones(1).expand(2**61).nbytes


def test_predicates_are_functions_too():
    x = torch.tensor([1j, 2j]).conj()
    assert (torch.is_tensor(x), torch.is_tensor([1]), torch.numel(x)) == (True, False, 2)
    assert (torch.is_complex(x), torch.is_floating_point(x)) == (True, False)
    assert (torch.is_conj(x), torch.is_neg(x), torch.is_neg(x.imag)) == (True, False, True)


def test_each_shorthand_converts_to_its_dtype():
    x = torch.ones(1)
    for name in ["bool", "short", "int", "long", "half", "bfloat16", "double", "cfloat", "cdouble"]:
        assert getattr(x, name)().dtype is getattr(torch, name)
    assert (x.byte().dtype, x.char().dtype) == (torch.uint8, torch.int8)
