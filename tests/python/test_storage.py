"""Storages, and putting a tensor on one."""

import copy
import pickle

import numpy as np
import pytest

import rushlight as torch


def test_a_storage_is_all_the_memory_behind_a_view(device):
    x = torch.tensor([1, 2, 3], dtype=torch.int16, device=device)
    raw, typed = x[1:].untyped_storage(), x[1:].storage()
    assert raw.tolist() == list(np.int16([1, 2, 3]).tobytes())
    assert (raw.nbytes(), len(raw), raw.data_ptr(), raw.device) == (6, 6, x.data_ptr(), x.device)
    assert (list(typed), typed.element_size(), typed.dtype) == ([1, 2, 3], 2, torch.int16)
    typed[0] = 7
    assert (x.tolist(), typed[-1], typed.untyped().size()) == ([7, 2, 3], 3, 6)
    assert torch.is_storage(raw)
    assert not torch.is_storage(x)


@pytest.mark.parametrize(
    "duplicate", [copy.copy, copy.deepcopy, lambda storage: pickle.loads(pickle.dumps(storage))]
)
def test_a_copy_of_a_storage_has_memory_of_its_own(device, duplicate):
    original = torch.UntypedStorage(device=device).resize_(2).copy_(torch.UntypedStorage([1, 2]))
    twin = duplicate(original)
    original.fill_(0)
    assert (type(twin), twin.device, twin.cpu().tolist()) == (
        type(original),
        original.device,
        [1, 2],
    )


def test_a_storage_grows_but_never_shrinks():
    x = torch.tensor([1, 2], dtype=torch.uint8)
    storage = x.untyped_storage().resize_(100_000)
    assert (x.untyped_storage().nbytes(), x.tolist()) == (100_000, [1, 2])
    with pytest.raises(RuntimeError, match="size is 0; expected at least 100000"):
        storage.resize_(0)


def test_set_shares_a_tensor_or_a_part_of_a_storage(device):
    source = torch.arange(6.0, device=device)
    x = torch.empty(0, device=device)
    assert x.set_(source[1::2]).is_set_to(source[1::2])
    assert not x.is_set_to(source[:5:2])
    assert not x.is_set_to(x.clone())
    assert x.set_(source[2:], 1, (2,)).tolist() == [3, 4]
    assert x.set_(source.untyped_storage(), 1, (2, 2), (1, 2)).tolist() == [[1, 3], [2, 4]]
    assert x.set_(source.storage()).zero_().shape == (6,)
    assert source.tolist() == [0] * 6
    assert x.set_(source.untyped_storage(), 4, (5,)).untyped_storage().nbytes() == 36
    assert x.set_().shape == (0,)


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ((torch.ones(2, dtype=torch.int32),), RuntimeError, "the source is torch.int32"),
        ((torch.ones(2, dtype=torch.int32).storage(),), RuntimeError, "holds torch.int32"),
        ((torch.ones(2, device="meta"),), RuntimeError, "on meta"),
        ((torch.ones(2, requires_grad=True),), RuntimeError, "no derivative"),
        ((torch.ones(2), -1, (1,)), RuntimeError, "offset"),
        ((torch.ones(2), 0, (2,), (-1,)), RuntimeError, "stride"),
        ((torch.ones(2), 1), TypeError, "need a size"),
        ((torch.from_numpy(np.ones(2, "f")), 0, (3,)), RuntimeError, "cannot be resized"),
        ((torch.from_numpy(np.ones(9, "B")[1:]).untyped_storage(),), ValueError, "aligned"),
    ],
)
def test_set_refuses_what_does_not_fit_and_changes_nothing(arguments, error, message):
    x = torch.tensor([5.0])
    with pytest.raises(error, match=message):
        x.set_(*arguments)
    assert x.tolist() == [5]


def test_views_in_one_deep_copy_still_share_their_storage(device):
    base = torch.arange(6.0, device=device)
    whole, odd = copy.deepcopy([base, base[1::2]])
    odd.zero_()
    assert (whole.tolist(), odd.stride(), base.sum().item()) == ([0, 0, 2, 0, 4, 0], (2,), 15)


def test_one_tensor_serves_as_the_model_of_another():
    x, model = torch.zeros(1), torch.ones(2, 3)
    assert not x.is_same_size(model)
    assert torch.is_same_size(x.resize_as_(model), model)


@pytest.mark.parametrize("order", [(0, 1, 2, 3), (0, 2, 3, 1), (3, 1, 0, 2)])
def test_dim_order_undoes_a_permutation(order):
    x = torch.empty(2, 3, 4, 5).permute(*np.argsort(order))
    assert x.dim_order() == x.dim_order(ambiguity_check=True) == order


def test_dim_order_can_refuse_to_guess():
    x = torch.empty(1, 3, 4, 5)
    assert x.dim_order(ambiguity_check=[torch.contiguous_format, torch.channels_last]) == (
        0,
        1,
        2,
        3,
    )
    with pytest.raises(RuntimeError, match="several orders"):
        x.dim_order(ambiguity_check=True)


def test_a_slice_of_a_mapped_file_shares_its_bytes(tmp_path):
    (path := tmp_path / "bytes").write_bytes(bytes(range(20)))
    whole = torch.UntypedStorage.from_file(str(path), shared=True, nbytes=20)
    part = torch.asarray(whole[8:11])
    assert (part.tolist(), part.untyped_storage().nbytes(), whole[5:5].tolist()) == (
        [8, 9, 10],
        3,
        [],
    )
    part += 100
    assert path.read_bytes()[7:12] == bytes([7, 108, 109, 110, 11])
    with pytest.raises(RuntimeError, match="step 2"):
        whole[::2]
