"""How Python's arguments reach an operator, and what a bad call says."""

import errno
import pickle

import numpy as np
import pytest

import rushlight as torch


class Index:
    def __init__(self, value):
        self.value = value

    def __index__(self):
        return self.value


@pytest.fixture
def x():
    return torch.arange(6.0).view(2, 3)


@pytest.mark.parametrize(
    "sizes",
    [(2, 3), ((2, 3),), ([2, 3],), (torch.Size([2, 3]),), (np.int8(2), Index(3))],
)
def test_sizes_are_spread_or_in_a_sequence(sizes):
    assert torch.zeros(*sizes).shape == (2, 3)
    assert torch.ones(6).view(*sizes).shape == (2, 3)


def test_only_a_sole_list_is_spread(x):
    assert x.permute(1, 0).shape == (3, 2)
    assert x.view(1, 6, 1).squeeze(0, 2).shape == (6,)
    with pytest.raises(TypeError, match="at most 2 positional"):
        torch.reshape(x, 3, 2)


def test_one_int_stands_for_a_list(x):
    assert x.sum(1).tolist() == [3, 12]
    assert torch.zeros(torch.tensor(2)).shape == (2,)


def test_several_long_lists_do_not_overwrite_each_other(x):
    view = x.as_strided([1] * 63 + [2], [0] * 63 + [3])
    assert (view.shape, view.stride()) == ((1,) * 63 + (2,), (0,) * 63 + (3,))


def test_a_list_that_changes_while_it_is_read_keeps_its_first_contents():
    class Clearing:
        def __index__(self):
            sizes.clear()
            return 2

    sizes = [Clearing(), 3]
    assert torch.zeros(sizes).shape == (2, 3)


def test_keywords_have_pytorchs_and_numpys_names(x):
    assert torch.sub(other=1, input=x, alpha=2)[0].tolist() == [-2, -1, 0]
    assert torch.sub(x2=1, x1=x)[0].tolist() == [-1, 0, 1]
    assert x.sum(axis=0, keepdims=True).tolist() == [[3, 5, 7]]
    assert torch.pow(self=2, exponent=x)[0].tolist() == [1, 2, 4]
    assert torch.split(tensor=x, split_size_or_sections=1)[1].tolist() == [[3, 4, 5]]


@pytest.mark.parametrize(
    ("number", "dtype"),
    [
        (True, torch.bool),
        (np.True_, torch.bool),
        (3, torch.int64),
        (np.uint8(3), torch.int64),
        (np.array(3), torch.int64),
        (torch.tensor(3, dtype=torch.int8), torch.int64),
        (0.5, torch.float32),
        (np.float16(0.5), torch.float32),
        (np.longdouble(0.5), torch.float32),
        (torch.tensor(0.5), torch.float32),
        (2j, torch.complex64),
        (np.complex64(2j), torch.complex64),
    ],
)
def test_a_number_counts_by_its_kind(number, dtype):
    filled = torch.full((1,), number)
    assert (filled.dtype, filled.item()) == (dtype, complex(number))


@pytest.mark.parametrize(
    "call",
    [
        lambda x, number: x.add(x, alpha=number),
        lambda x, number: x.clamp(number, 9),
        lambda x, number: x.nan_to_num(nan=number),
        lambda x, number: x.histogram(2, range=(0, number)).hist,
    ],
)
def test_a_tensor_is_not_taken_for_a_number_if_its_gradient_would_be_lost(call):
    x, number = torch.arange(4.0), torch.tensor(2.0, requires_grad=True)
    with pytest.raises(TypeError, match="Tensor that requires grad"):
        call(x, number)
    with torch.no_grad():
        assert call(x, number).equal(call(x, 2.0))


@pytest.mark.parametrize(("value", "dtype"), [(2**64 - 1, torch.uint64), (-(2**63), torch.int64)])
def test_integers_arrive_without_loss(value, dtype):
    assert torch.full((), value, dtype=dtype).item() == value
    assert torch.full((), Index(value), dtype=dtype).item() == value


@pytest.mark.parametrize("value", [2**64, -(2**63) - 1])
def test_a_wider_integer_is_refused(x, value):
    with pytest.raises(OverflowError, match="64 bits"):
        x + value
    with pytest.raises(ValueError, match="int64"):
        torch.zeros(value)


def test_pythons_types_are_dtypes():
    found = [torch.zeros(1, dtype=kind).dtype for kind in (bool, int, float, complex)]
    assert found == [torch.bool, torch.int64, torch.float64, torch.complex128]


def test_overloads_are_told_apart(x):
    assert torch.arange(3).tolist() == [0, 1, 2]
    assert torch.arange(1, 3).tolist() == [1, 2]
    assert torch.eye(1, dtype=torch.int8).dtype == torch.int8
    assert x.to(torch.int8).dtype == x.to(dtype=torch.int8).dtype == torch.int8
    assert x.to("meta").is_meta
    assert x.to(torch.empty(0, dtype=torch.int8, device="meta")).dtype == torch.int8


def test_none_leaves_an_optional_argument_out(x):
    assert x.to(None, None) is x
    assert x.sum(None, dtype=None).item() == 15
    assert x[1].as_strided([1], [1], None).item() == 3


def test_none_is_the_default_of_every_option():
    options = dict.fromkeys(["dtype", "layout", "device", "requires_grad", "pin_memory", "out"])
    assert torch.ones(1, **options).tolist() == [1]
    assert torch.ones(1, layout=torch.strided, requires_grad=False).tolist() == [1]


@pytest.mark.parametrize("option", [{"dtype": torch.int8}, {"device": "meta"}])
def test_options_must_agree_with_out(option):
    out = torch.zeros(1)
    assert torch.ones(1, dtype=torch.float32, device="cpu:0", out=out).item() == 1
    with pytest.raises(RuntimeError, match="but out has"):
        torch.ones(1, out=out, **option)


def test_several_results_are_a_named_tuple():
    found = torch.linalg.solve_ex(2 * torch.eye(2), torch.ones(2))
    result, info = found
    assert isinstance(found, torch.return_types.linalg_solve_ex)
    assert found.result is result
    assert found.info is info
    assert (result.tolist(), info.item()) == ([0.5, 0.5], 0)


def test_out_takes_a_tensor_for_each_result():
    out = (torch.empty(2), torch.ones((), dtype=torch.int32))
    found = torch.linalg.solve_ex(2 * torch.eye(2), torch.ones(2), out=out)
    assert found.result is out[0]
    assert (out[0].tolist(), out[1].item()) == ([0.5, 0.5], 0)
    for wrong in (out[0], out[:1], (out[0], None)):
        with pytest.raises(TypeError, match="'out' must be"):
            torch.linalg.solve_ex(torch.eye(2), torch.ones(2), out=wrong)


@pytest.mark.parametrize(
    ("source", "problem"),
    [
        ("torch.sinh()", "sinh() is missing the argument 'input'"),
        ("torch.sinh([1.0])", "'input' must be a tensor, not list[float]"),
        ("torch.sinh(x, x)", "takes at most 1 positional arguments; got 2"),
        ("x.sinh(x)", "takes at most 0 positional arguments; got 1"),
        ("x.sinh(out=x)", "unexpected keyword argument 'out'"),
        ("x.add_(1, out=x)", "unexpected keyword argument 'out'"),
        ("x.mul(1, other=2)", "multiple values for argument 'other'"),
        ("x.add(None)", "must be a tensor or a number, not None"),
        ("x.add(1, alpha=x)", "'alpha' must be a number, not Tensor"),
        ("x.unsqueeze(1.0)", "'dim' must be an int, not float"),
        ("x.unsqueeze(True)", "'dim' must be an int, not bool"),
        ("x.unsqueeze(torch.tensor(1.0))", "'dim' must be an int, not Tensor"),
        ("x.view(2, 3.0)", "'size' must be an int or a tuple of ints"),
        ("x.view(2, 3, size=6)", "multiple values for argument 'size'"),
        ("x.mean(0, 1)", "'keepdim' must be a bool, not int"),
        ("torch.ones(1, dtype='float32')", "'dtype' must be a dtype, not str"),
        ("torch.ones(1, device=1.0)", "'device' must be a device, not float"),
        ("torch.ones(1, layout='strided')", "'layout' must be a layout, not str"),
        ("torch.linalg.solve(x)", "linalg.solve() is missing the argument 'B'"),
    ],
)
def test_a_bad_call_says_what_is_wrong(x, source, problem):
    with pytest.raises(TypeError) as caught:
        eval(source)
    assert problem in str(caught.value)


def test_a_bad_call_lists_what_was_given_and_every_signature():
    with pytest.raises(TypeError) as caught:
        torch.eye((1, 2.0), m="3")
    _, given, _, *accepted = str(caught.value).splitlines()
    assert given == "  given: (tuple[int, float], m=str)"
    assert [line.split(", *")[0].strip() for line in accepted] == [
        "eye(n: Int, m: Int",
        "eye(n: Int",
    ]


def test_an_error_from_index_passes_through():
    class Broken:
        def __index__(self):
            raise KeyError("mine")

    with pytest.raises(KeyError, match="mine"):
        torch.zeros(Broken())


@pytest.mark.parametrize(
    ("source", "exception"),
    [
        ("x + torch.ones(5)", RuntimeError),
        ("x.unsqueeze(9)", IndexError),
        ("x[::-1]", ValueError),
        ("torch.set_default_dtype(torch.int8)", TypeError),
        ("x.to('meta').cpu()", NotImplementedError),
        ("x.to('meta').__dlpack__()", BufferError),
        ("torch.empty(2**58)", torch.OutOfMemoryError),
        ("torch.linalg.solve(torch.zeros(2, 2), x)", torch.linalg.LinAlgError),
    ],
)
def test_each_error_has_its_python_type(x, source, exception):
    with pytest.raises(exception) as caught:
        eval(source)
    assert caught.type is exception


@pytest.mark.parametrize("exception", [torch.OutOfMemoryError, torch.linalg.LinAlgError])
def test_our_exceptions_are_runtime_errors_that_can_cross_processes(exception):
    assert issubclass(exception, RuntimeError)
    assert type(pickle.loads(pickle.dumps(exception("why")))) is exception


def test_a_file_error_has_the_class_of_its_errno_even_if_the_path_is_not_text(tmp_path):
    with pytest.raises(FileNotFoundError, match="missing") as caught:
        torch.load(bytes(tmp_path) + b"/missing\xff.npy")
    assert caught.value.errno == errno.ENOENT


def test_operators_have_names_and_documentation():
    assert (torch.linalg.solve.__module__, torch.sinh.__name__) == ("rushlight.linalg", "sinh")
    assert pickle.loads(pickle.dumps(torch.linalg.solve)) is torch.linalg.solve
    assert torch.sinh.__doc__.startswith("sinh(input: Tensor, *, out: Tensor | None = None)")
    assert "hyperbolic sine" in torch.Tensor.sinh_.__doc__
    assert "transpose" in torch.Tensor.mT.__doc__


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("add", lambda: torch.ones(1).add(10**30)),
        ("zeros", lambda: torch.zeros(10**30)),
        ("ones", lambda: torch.ones(1, device="gpu")),
        ("as_tensor", lambda: torch.as_tensor(1, dtype="float")),
        ("size", lambda: torch.ones(1).size(1)),
    ],
)
def test_an_argument_that_cannot_be_converted_names_the_operator(name, call):
    with pytest.raises(Exception, match=f"^{name}: "):
        call()
