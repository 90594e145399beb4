import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import rushlight as torch
from layouts import forward_indices
from support import to_device, to_numpy


@st.composite
def view_steps(draw, shape):
    """One view of an array of that shape, as a function for us and one for NumPy."""
    rank = len(shape)
    kind = draw(st.sampled_from(["index", "permute", "expand", "squeeze", "diagonal", "conj"]))
    if kind == "permute":
        order = draw(st.permutations(range(rank)))
        return lambda x: x.permute(order), lambda x: x.transpose(order)
    if kind == "expand":
        wider = (2, *(3 if size == 1 else size for size in shape))
        return lambda x: x.expand(wider), lambda x: np.broadcast_to(x, wider)
    if kind == "squeeze":
        return lambda x: x.squeeze(), np.squeeze
    if kind == "diagonal" and rank >= 2:
        where = (draw(st.integers(-3, 3)), *draw(st.permutations(range(rank)))[:2])
        return (lambda x: x.diagonal(*where),) * 2
    if kind == "conj":
        return lambda x: x.conj().conj(), lambda x: x
    index = draw(forward_indices(shape))
    return lambda x: x[index], lambda x: np.asarray(x[index])


def draw_view(data, device):
    shape = data.draw(arrays.array_shapes(min_dims=0, max_dims=4, min_side=0, max_side=4))
    array = np.asarray(np.arange(np.prod(shape, dtype=int)).reshape(shape) * (1 + 2j), "complex64")
    tensor = to_device(array, device)
    for _ in range(data.draw(st.integers(0, 3))):
        ours, numpys = data.draw(view_steps(array.shape))
        tensor, array = ours(tensor), numpys(array)
    return tensor, array


@given(st.data())
def test_chains_of_views_agree_with_numpy(device, data):
    tensor, array = draw_view(data, device)
    np.testing.assert_array_equal(to_numpy(tensor), array, strict=True)
    np.testing.assert_array_equal(to_numpy(tensor.conj().imag), -array.imag, strict=True)
    np.testing.assert_array_equal(to_numpy(tensor.real.contiguous()), array.real, strict=True)


@settings(max_examples=300)
@given(st.data())
def test_view_works_exactly_where_numpy_needs_no_copy(data):
    tensor, array = draw_view(data, "cpu")
    shape, rest = [], array.size
    for _ in range(data.draw(st.integers(0, 3))):
        shape.append(data.draw(st.sampled_from([d for d in range(1, 7) if rest % d == 0])))
        rest //= shape[-1]
    shape.insert(data.draw(st.integers(0, len(shape))), -1)

    expected = array.reshape(shape)
    np.testing.assert_array_equal(to_numpy(tensor.reshape(shape)), expected, strict=True)
    if array.size == 0 or np.shares_memory(expected, array):
        np.testing.assert_array_equal(to_numpy(tensor.view(shape)), expected, strict=True)
    else:
        with pytest.raises(RuntimeError, match=r"view: .*use reshape"):
            tensor.view(shape)


def test_writes_through_lazy_views(device):
    z = torch.tensor([1 + 2j, 3 + 4j], device=device)
    z.conj().mul_(1j)
    assert z.tolist() == [2 - 1j, 4 - 3j]
    z.conj().imag.copy_(torch.tensor([5, 6]))
    assert z.tolist() == [2 - 5j, 4 - 6j]
    z.conj()[0].fill_(7 + 8j)
    z.conj()[1:].copy_(torch.tensor([1j]))
    assert z.tolist() == [7 - 8j, -1j]
    assert z.conj()[0].item() == 7 + 8j
    assert not z.conj().resolve_conj().is_conj()


def test_complex_numbers_as_pairs(device):
    z = torch.tensor([[1 + 2j, 3 + 4j]], device=device)
    pairs = torch.view_as_real(z.mT)
    assert pairs.tolist() == [[[1, 2]], [[3, 4]]]
    assert torch.view_as_complex(pairs).tolist() == [[1 + 2j], [3 + 4j]]


def test_views_share_a_base_and_a_version():
    base = torch.zeros(4, 4)
    view = base[1:].T[0]
    assert view._base is base
    assert base._base is base.detach()._base is None
    view.add_(1)
    base.detach().fill_(2)
    torch.neg(torch.ones(4, 4), out=base)
    assert base._version == view._version == 3


def test_rank_64(device):
    tensor = torch.arange(6, device=device).view(2, *[1] * 62, 3)
    assert (tensor.T + 1).squeeze().tolist() == [[1, 4], [2, 5], [3, 6]]
    with pytest.raises(RuntimeError, match="at most 64"):
        tensor.unsqueeze(0)


def test_resizing_keeps_the_elements_and_the_views(device):
    tensor = torch.arange(3, device=device)
    view = tensor[1:]
    tensor.resize_(5000)
    tensor[2] = 9
    assert (tensor[:3].tolist(), view.tolist()) == ([0, 1, 9], [1, 9])


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda x: x[2], IndexError, "index 2 is out of bounds for dimension 0 with size 2"),
        (lambda x: x[::-1], ValueError, "step must be positive"),
        (lambda x: x.view(4), RuntimeError, r"view: the shape \[4\] is invalid .* 6 elements"),
        (lambda x: x.reshape(-1, -1), RuntimeError, "reshape: .* but for one -1"),
        (lambda x: x[:0].view(0, -1), RuntimeError, "could be any size"),
        (lambda x: x.expand(4, 3), RuntimeError, r"expand: .* broadcasts to \[4, 3\]"),
        (lambda x: x.expand(-1, 2, 3), RuntimeError, "no negative size"),
        (lambda x: x.expand(2**62, 2, 3), RuntimeError, "overflows"),
        (lambda x: x.permute(0, 0), RuntimeError, "permute: .* only once"),
        (lambda x: x.permute(0), RuntimeError, "each of the 2 dimensions"),
        (lambda x: x.unsqueeze(3), IndexError, "unsqueeze: dimension 3 .* expected -3 to 2"),
        (lambda x: x.narrow(1, 2, 2), RuntimeError, "narrow: length is 2"),
        (lambda x: x[0].mT, RuntimeError, "mT: .* at least 2 dimensions"),
        (lambda x: x.imag, RuntimeError, "imag: input has dtype float32"),
        (lambda x: x.as_strided((7,), (1,)), RuntimeError, "reaches 28 bytes"),
        (lambda x: torch.view_as_complex(x[:, 1:]), RuntimeError, "even position"),
        (lambda x: x.item(), RuntimeError, "item: .* exactly one element"),
    ],
)
def test_bad_arguments(use, error, message):
    with pytest.raises(error, match=message):
        use(torch.zeros(2, 3))
