"""`.safetensors` and `.npz`, against the safetensors package and NumPy."""

import io
import json
import struct
import zipfile

import numpy as np
import pytest
import safetensors
import safetensors.numpy

import rushlight as torch
from support import NUMPY_DTYPES, to_device

SHAPES = {"matrix": (3, 5), "scalar": (), "empty": (2, 0), 'a/b."c"\\\n\u00e9\U0001f56f': (7,)}
WRITERS = {
    "safetensors": lambda path, arrays: safetensors.numpy.save_file(arrays, path, {"shape": "1"}),
    "npz": lambda path, arrays: np.savez(path, **arrays),
    "compressed.npz": lambda path, arrays: np.savez_compressed(path, **arrays),
}
READERS = {"safetensors": safetensors.numpy.load_file, "npz": np.load}


def samples(suffix):
    dtypes = [name for name in NUMPY_DTYPES if (name, suffix) != ("complex128", "safetensors")]
    random = np.random.default_rng(0)
    return {
        f"{dtype} {name}": np.asarray(
            random.integers(0, 2 if dtype == "bool" else 100, shape)
            * (1 - 2j if "complex" in dtype else 1),
            dtype,
        )
        for dtype in dtypes
        for name, shape in SHAPES.items()
    }


@pytest.mark.parametrize("suffix", WRITERS)
def test_we_read_what_they_write(tmp_path, suffix):
    path, arrays = tmp_path / f"file.{suffix}", samples(suffix)
    WRITERS[suffix](path, arrays)
    loaded = torch.load(path)
    assert loaded.keys() == arrays.keys()
    for name, array in arrays.items():
        np.testing.assert_array_equal(loaded[name].numpy(), array, strict=True)


@pytest.mark.parametrize("suffix", READERS)
def test_they_read_what_we_write(tmp_path, device, suffix):
    path, arrays = tmp_path / f"file.{suffix}", samples(suffix)
    held = {
        n: a
        for n, a in arrays.items()
        if torch.supports_dtype(device, getattr(torch, a.dtype.name))
    }
    tensors = {name: to_device(array, device) for name, array in held.items()}
    base = "complex64 matrix"
    tensors |= {"shared": tensors[base], "view": tensors[base].mH[1::2]}
    held |= {"shared": held[base], "view": held[base].conj().T[1::2]}
    torch.save(tensors, path)
    loaded = READERS[suffix](path)
    assert set(loaded) == set(held)
    for name, array in held.items():
        np.testing.assert_array_equal(loaded[name], array, strict=True)
    assert list(torch.load(path)) == list(tensors)


@pytest.mark.parametrize("suffix", ["npz", "compressed.npz"])
def test_the_records_of_large_archives_are_read(tmp_path, monkeypatch, suffix):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 10)
    noise = np.random.default_rng(0).integers(0, 2**16, 600_000)
    WRITERS[suffix](path := tmp_path / "file.npz", {"noise": noise, "after": np.arange(3)})
    assert b"PK\6\6" in path.read_bytes()[-100:]
    loaded = torch.load(path)
    np.testing.assert_array_equal(loaded["noise"].numpy(), noise)
    assert loaded["after"].tolist() == [0, 1, 2]


def test_bfloat16_in_safetensors(tmp_path):
    path = tmp_path / "file.safetensors"
    torch.save({"x": torch.tensor([1.0, -2.5], dtype=torch.bfloat16, requires_grad=True)}, path)
    expected = {"dtype": "BF16", "shape": [2], "data": b"\x80\x3f\x20\xc0"}
    assert safetensors.deserialize(path.read_bytes()) == [("x", expected)]
    assert (torch.load(path)["x"].dtype, torch.load(path)["x"].tolist()) == (
        torch.bfloat16,
        [1, -2.5],
    )


@pytest.mark.parametrize("suffix", READERS)
def test_a_file_may_hold_nothing(tmp_path, suffix):
    path = tmp_path / f"file.{suffix}"
    WRITERS[suffix](path, {})
    assert torch.load(path) == {}
    torch.save({}, path)
    assert dict(READERS[suffix](path)) == {}


def entry(dtype="F32", shape=(1,), offsets=(0, 4)):
    return {"dtype": dtype, "shape": shape, "data_offsets": offsets}


def with_header(header, data=b"\0" * 4):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (struct.pack("<Q", 2**63) + b"{}", "claims a header of 9223372036854775808 bytes"),
        (with_header(b'{"x":'), "not JSON"),
        (with_header(b'{"\xff":1}'), "not JSON"),
        (with_header([]), "no JSON object"),
        (with_header({"x": 1}), "incomplete entry"),
        (with_header(b"{}\0junk", b""), "null character"),
        (with_header(b"\xef\xbb\xbf{}", b""), "byte order mark"),
        (with_header(b'{"\\"\n":{}}'), "not JSON"),
        (with_header({"__metadata__": {"step": 1}}, b""), "malformed __metadata__"),
        (with_header({"__metadata__": "text"}, b""), "malformed __metadata__"),
        (with_header(b'{"__metadata__":{},"__metadata__":{}}', b""), "only one"),
        (with_header(b'{"x":{"dtype":"F32","dtype":"I32"}}'), "malformed dtype.*only one"),
        (with_header(b'{"x":{"shape":[1],"shape":[1]}}'), "malformed shape.*only one"),
        (with_header(b'{"x":' + b"[" * 100_000 + b"]" * 100_000 + b"}"), "incomplete entry"),
        (with_header({"x": entry(offsets=[0])}), "incomplete entry"),
        (with_header({"x": entry(dtype="F8_E5M2")}), 'dtype "F8_E5M2"'),
        (with_header({"x": entry(dtype=4)}), "malformed dtype"),
        (with_header({"x": entry(shape=[-1])}), "malformed shape"),
        (with_header({"x": entry(shape=[1.0])}), "malformed shape"),
        (with_header({"x": entry(shape=[[1]])}), "malformed shape"),
        (with_header({"x": entry(shape=[1] * 65)}), "at most 64"),
        (with_header({"x": entry(shape=[2**32, 2**32])}), "overflows"),
        (with_header({"x": entry(shape=[2])}), "expected 8 bytes for float32 of shape"),
        (with_header({"x": entry(offsets=[4, 0])}), "expected 4 bytes"),
        (with_header({"x": entry(shape=[2**40], offsets=[0, 2**42])}), "truncated"),
        (with_header({"x": entry(), "y": entry()}), "neither gap nor overlap"),
        (with_header({"x": entry(offsets=[4, 8])}, b"\0" * 8), "neither gap nor overlap"),
        (with_header({"x": entry()}, b"\0" * 5), "1 bytes after its last tensor"),
        (
            with_header({"x": entry(), "y": entry(shape=[0], offsets=[0, 0])}).replace(
                b'"y"', b'"x"'
            ),
            "two tensors named",
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_safetensors_file_is_named_with_its_fault(tmp_path, content, message):
    path = tmp_path / "bad.safetensors"
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message) as raised:
        torch.load(path)
    assert str(path) in str(raised.value)


@pytest.mark.parametrize(
    "header",
    [
        json.dumps({"x": entry()}, indent="\t").replace("\n", "\r\n").encode() + b"\n",
        {"__metadata__": None, "x": entry()},
        {"x": {"later": [{"shape": None}, 1.5], **entry()}},
    ],
)
def test_what_the_safetensors_package_takes_is_read(header):
    content = with_header(header, struct.pack("<f", 3))
    assert safetensors.numpy.load(content)["x"].tolist() == [3]
    assert torch.load(io.BytesIO(content))["x"].tolist() == [3]


@pytest.mark.parametrize(
    ("suffix", "offset", "patch", "message"),
    [
        ("npz", -1, b"\1", "fails its checksum"),
        ("npz", 20, b"\xf0\xff\xff\x7f" * 2, "claims 2147483632 bytes"),
        ("npz", 20, struct.pack("<II", 929, 929), "overlaps what follows"),
        ("npz", 42, b"\xff" * 4, "does not start before"),
        ("npz", 8, b"\1", "encrypted"),
        ("npz", 10, b"\x0c", "compression method 12"),
        ("npz", 42, b"\5", "header is not at offset 5"),
        ("compressed.npz", 24, b"\xf0\xff\xff\x7f", "cannot hold"),
        ("compressed.npz", -30, b"\xff" * 8, "damaged"),
    ],
)
def test_a_bad_archive_is_named_with_its_fault(tmp_path, suffix, offset, patch, message):
    """`offset` counts from the member's record in the directory, which follows its data."""
    path = tmp_path / f"bad.{suffix}"
    WRITERS[suffix](path, {"x": np.arange(100)})
    content = bytearray(path.read_bytes())
    start = content.rindex(b"PK\1\2") + offset
    content[start : start + len(patch)] = patch
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message) as raised:
        torch.load(path)
    assert str(path) in str(raised.value)


def test_names_and_comments_may_look_like_the_end_of_an_archive(tmp_path):
    name = "PK\6\7" + 12 * "x"
    torch.save({name: torch.ones(1)}, path := tmp_path / "file.npz")
    assert list(torch.load(path)) == [name]
    comment = b"PK\5\6" + 30 * b"x"
    path.write_bytes(path.read_bytes()[:-2] + struct.pack("<H", len(comment)) + comment)
    assert list(torch.load(path)) == [name]


@pytest.mark.sweep
def test_an_archive_may_have_more_members_than_16_bits_count(tmp_path):
    names = [*map(str, range(2**16 + 1))]
    torch.save(dict.fromkeys(names, torch.ones(1)), path := tmp_path / "file.npz")
    assert list(torch.load(path)) == names
    assert np.load(path).files == names


def test_an_archive_of_other_things_is_refused(tmp_path):
    np.savez(path := tmp_path / "file.npz", x=np.array([None]))
    with pytest.raises(ValueError, match=r'file\.npz/x\.npy.*type "\|O"'):
        torch.load(path)
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("notes.txt", "")
    with pytest.raises(ValueError, match=r"notes\.txt.*only \.npy"):
        torch.load(path)


@pytest.mark.parametrize(
    ("suffix", "obj", "error", "message"),
    [
        ("safetensors", torch.ones(1), TypeError, "a dict of tensors"),
        ("safetensors", {"epoch": 3}, TypeError, "int at 'epoch'"),
        ("safetensors", {"x": torch.ones(1, dtype=torch.cdouble)}, TypeError, "'x' is complex128"),
        ("safetensors", {"__metadata__": torch.ones(1)}, ValueError, "reserves"),
        ("safetensors", {"x": torch.ones(1).to_sparse()}, TypeError, "to_dense"),
        ("safetensors", {"x": torch.ones(1, device="meta")}, NotImplementedError, "meta"),
        ("npz", {"x": torch.ones(1), "y": torch.ones(1).bfloat16()}, TypeError, "bfloat16"),
        ("npz", {"a\0b": torch.ones(1)}, ValueError, "null character"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, suffix, obj, error, message):
    with pytest.raises(error, match=message):
        torch.save(obj, tmp_path / f"file.{suffix}")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.sweep
def test_an_archive_beyond_4_gib_both_ways(tmp_path):
    path, count = tmp_path / "large.npz", 2**32 + 5
    large = np.zeros(count, np.uint8)
    large[-2:] = 1, 2
    torch.save({"large": torch.from_numpy(large), "after": torch.arange(3)}, path)
    with np.load(path) as theirs:
        assert (theirs["large"][-3:].tolist(), theirs["after"].tolist()) == ([0, 1, 2], [0, 1, 2])
    for write in (
        WRITERS["npz"],
        lambda path, _: torch.save(torch.load(path), path.with_name("pt")),
    ):
        write(path, {"large": large, "after": np.arange(3)})
    for ours in (torch.load(path), torch.load(path.with_name("pt"))):
        assert (len(ours["large"]), ours["large"][-3:].tolist()) == (count, [0, 1, 2])
        assert ours["after"].tolist() == [0, 1, 2]
