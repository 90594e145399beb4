"""Each library loads, with its default settings, what the other has saved."""

import io
import os
import re
from operator import attrgetter

import pytest
import safetensors.torch
import torch as pytorch

import rushlight as torch
from support import ALL_DTYPES


def collection(library, device="cpu"):
    base = library.arange(24.0, device=device).view(2, 3, 4)
    waves = library.tensor([1 + 2j, 3 - 4j], device=device)
    noted = library.ones(2, device=device)
    noted.note = "kept"
    dtypes = [name for name in ALL_DTYPES if torch.supports_dtype(device, getattr(torch, name))]
    return {
        **{name: (base % 5).to(getattr(library, name))[1].T for name in dtypes},
        "base": base,
        "view": base[1, :, ::2],
        "expanded": base[0, 0].expand(3, 4),
        "scalar": base[1, 1, 1],
        "empty": library.ones(0, 3, device=device),
        "conjugate": waves.conj(),
        "negative": waves.clone().conj().imag,
        "leaf": library.ones(2, device=device, requires_grad=True),
        "parameter": library.nn.Parameter(base[0].clone()),
        "noted": noted,
        "coo": base[0].to_sparse(),
        "csr": base[0].to_sparse_csr(),
        "csc": base[0].to_sparse_csc(),
        "meta": library.empty(2, 3, device="meta").T,
        "plain": [base.shape, library.float16, library.device("cpu"), {1}, 2j, b"a", (None, 1.5)],
    }


def facts(value):
    if isinstance(value, list):
        return repr(value)
    known = [type(value).__name__, str(value.dtype), str(value.layout), tuple(value.shape)]
    known += [value.requires_grad, value.is_conj(), vars(value)]
    if "strided" in str(value.layout) and not value.is_neg():
        known += [value.stride(), value.storage_offset()]
    return known if value.is_meta else [*known, value.to_dense().tolist()]


def check(loaded, original):
    assert list(loaded) == list(original)
    for name in original.keys() - {"negative"}:
        assert facts(loaded[name]) == facts(original[name]), name
    assert loaded["negative"].tolist() == [-2, 4]
    loaded["base"].fill_(7)
    assert loaded["view"].tolist() == [[7, 7]] * 3


@pytest.mark.parametrize("mmap", [False, True])
def test_pytorch_loads_what_we_save(tmp_path, device, mmap):
    torch.save(ours := collection(torch, device), path := tmp_path / "file.pth.tar")
    check(pytorch.load(path, mmap=mmap), ours)


@pytest.mark.parametrize("is_zip", [True, False])
@pytest.mark.parametrize("protocol", [2, 4])
def test_we_load_what_pytorch_saves(tmp_path, is_zip, protocol):
    theirs, path = collection(pytorch), tmp_path / "file.bin"
    pytorch.save(theirs, path, pickle_protocol=protocol, _use_new_zipfile_serialization=is_zip)
    check(torch.load(path), theirs)
    assert torch.serialization.get_unsafe_globals_in_checkpoint(path) == []


def test_pytorch_loads_one_storage_under_several_dtypes():
    words = torch.tensor([1, 2], dtype=torch.int32)
    torch.save([words, words.view(torch.int16), b""], stream := io.BytesIO())
    first, second, nothing = pytorch.load(io.BytesIO(stream.getvalue()))
    assert (second.tolist(), second.data_ptr(), nothing) == ([1, 0, 2, 0], first.data_ptr(), b"")


@pytest.mark.parametrize(("writer", "reader"), [(torch, pytorch), (pytorch, torch)])
def test_training_resumes_in_the_other_library(tmp_path, writer, reader):
    def start(library):
        model = library.nn.Sequential(library.nn.Linear(2, 3), library.nn.BatchNorm1d(3))
        optimizer = library.optim.AdamW(model.parameters(), lr=0.1, eps=1e-3)
        return model, optimizer, library.optim.lr_scheduler.MultiStepLR(optimizer, [2])

    def train(library, model, optimizer, schedule):
        for _ in range(2):
            optimizer.zero_grad()
            model(library.arange(8.0).view(4, 2).square()).exp().mean().backward()
            optimizer.step()
            schedule.step()
        return model[1].weight.tolist()

    saved, resumed = start(writer), start(reader)
    train(writer, *saved)
    writer.save([part.state_dict() for part in saved], path := tmp_path / "file.pt")
    states = reader.load(path)
    for part, state in zip(resumed, states, strict=True):
        part.load_state_dict(state)
    assert states[0]._metadata == saved[0].state_dict()._metadata
    assert train(reader, *resumed) == pytest.approx(train(writer, *saved), rel=1e-5)


@pytest.mark.parametrize(("writer", "reader"), [(torch, pytorch), (pytorch, torch)])
def test_a_whole_module_loads_once_its_classes_are_allowed(tmp_path, writer, reader):
    model = writer.nn.Sequential(writer.nn.Linear(2, 3), writer.nn.Tanh())
    writer.save(model, path := tmp_path / "file.pt")
    classes = [reader.nn.Sequential, reader.nn.Linear, reader.nn.Tanh]
    with reader.serialization.safe_globals(classes):
        output = reader.load(path)(reader.ones(2))
    assert output.tolist() == pytest.approx(model(writer.ones(2)).tolist(), abs=1e-6)


@pytest.mark.parametrize("is_zip", [True, False])
def test_pytorchs_file_cut_anywhere_is_reported_as_truncated(tmp_path, is_zip):
    path = tmp_path / "file.pt"
    pytorch.save({"x": pytorch.ones(3)}, path, _use_new_zipfile_serialization=is_zip)
    for length in reversed(range(path.stat().st_size)):
        os.truncate(path, length)
        with pytest.raises(ValueError, match=f"{re.escape(str(path))}.* is truncated"):
            torch.load(path)


def test_layers_optimisers_and_schedulers_have_pytorchs_names():
    def saved_names(library, path):
        classes = [getattr(attrgetter(path)(library), name) for name in names]
        library.save(classes, file := io.BytesIO())
        return sorted(
            torch.serialization.get_unsafe_globals_in_checkpoint(io.BytesIO(file.getvalue()))
        )

    for path in ("nn", "optim", "optim.lr_scheduler"):
        members = vars(attrgetter(path)(torch)).items()
        names = [name for name, x in members if isinstance(x, type) and name[0] != "_"]
        assert saved_names(torch, path) == saved_names(pytorch, path)


def test_files_of_the_old_format_may_follow_each_other():
    stream = io.BytesIO()
    for count in (2, 3):
        pytorch.save(pytorch.arange(count), stream, _use_new_zipfile_serialization=False)
    stream.seek(0)
    assert [torch.load(stream).tolist() for _ in range(2)] == [[0, 1], [0, 1, 2]]


def test_a_file_without_checksums_is_read(tmp_path):
    pytorch.serialization.set_crc32_options(False)
    try:
        pytorch.save(pytorch.arange(3), path := tmp_path / "file.pt")
    finally:
        pytorch.serialization.set_crc32_options(True)
    assert torch.load(path).tolist() == [0, 1, 2]


def test_what_rushlight_lacks_is_named(tmp_path):
    pytorch.save(pytorch.ones(1).to(pytorch.float8_e5m2), path := tmp_path / "file.pt")
    with pytest.raises(Exception, match="float8_e5m2"):
        torch.load(path)
    pytorch.jit.trace(pytorch.nn.ReLU(), pytorch.ones(1)).save(path)
    with pytest.raises(RuntimeError, match="TorchScript"):
        torch.load(path)


def test_safetensors_in_every_dtype(tmp_path):
    names, path = [name for name in ALL_DTYPES if name != "complex128"], tmp_path / "x.safetensors"
    theirs = {name: pytorch.arange(6).view(2, 3).to(getattr(pytorch, name)) for name in names}
    safetensors.torch.save_file(theirs, path)
    torch.save(ours := torch.load(path), path)
    back = safetensors.torch.load_file(path)
    for name in names:
        assert facts(ours[name]) == facts(back[name]) == facts(theirs[name])
