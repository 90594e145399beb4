import io

import numpy as np
import pytest

import rushlight as torch
from support import NUMPY_DTYPES, to_device


def sample(dtype, shape=(2, 3, 4)):
    values = np.arange(np.prod(shape, dtype=int)).reshape(shape)
    return np.asarray(values - 3j * values if "complex" in dtype else values * 5 % 7).astype(dtype)


def npy_bytes(array, **options):
    buffer = io.BytesIO()
    np.lib.format.write_array(buffer, array, **options)
    return buffer.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


@pytest.fixture
def path(tmp_path):
    return tmp_path / "array.npy"


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("byte_order", "<>")
def test_loads_what_numpy_wrote(path, dtype, order, byte_order):
    array = sample(dtype)
    np.save(path, array.astype(array.dtype.newbyteorder(byte_order), order=order))
    np.testing.assert_array_equal(torch.load(path).numpy(), array, strict=True)


@pytest.mark.parametrize("version", [(1, 0), (2, 0), (3, 0)])
@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 0, 2), (1,) * 30])
def test_loads_every_version_and_shape(path, version, shape):
    array = sample("float32", shape)
    path.write_bytes(npy_bytes(array, version=version))
    np.testing.assert_array_equal(torch.load(path).numpy(), array, strict=True)


def test_loads_the_headers_of_other_writers(path):
    path.write_bytes(with_header('{"shape":(2L,),"fortran_order":False,"descr":"u1"}', b"\1\2"))
    assert torch.load(path).tolist() == [1, 2]


@pytest.mark.parametrize("dtype", NUMPY_DTYPES)
def test_numpy_reads_what_we_save(path, device, dtype):
    array = sample(dtype)
    torch.save(to_device(array, device).mH[:, ::2], path)
    expected = array.swapaxes(1, 2)[:, ::2]
    expected = expected.conj() if "complex" in dtype else expected
    np.testing.assert_array_equal(np.load(path), expected, strict=True)


@pytest.mark.parametrize("shape", [(), (0,), (5,), (3, 0, 2)])
def test_saves_every_shape_with_aligned_data(path, shape):
    array = sample("int16", shape)
    torch.save(torch.from_numpy(array), path)
    np.testing.assert_array_equal(np.load(path), array, strict=True)
    assert (path.stat().st_size - array.nbytes) % 64 == 0


def header_of(shape="(1,)", descr="'<f4'"):
    return with_header(f"{{'descr': {descr}, 'fortran_order': False, 'shape': {shape}}}", b"\0" * 4)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"<html>Not found", "expected a .npy file"),
        (b"\x93NUMPY\x04\x00\0\0", "version 4.0"),
        (b"\x93NUMPY\x02\x00\xff\xff\xff\xff", "a header of 4294967295 bytes"),
        (header_of(shape="(1099511627776,)"), "truncated: 4 bytes are left"),
        (header_of(shape="(4294967296, 4294967296)"), "overflows"),
        (header_of(shape="(99999999999999999999,)"), "does not overflow"),
        (header_of(shape="(-1,)"), "a size from 0"),
        (header_of(shape=str((1,) * 65)), "at most 64"),
        (header_of(descr="'<f4"), "expected"),
        (with_header("{'descr': '<f4', 'shape': ()}"), "all of the keys"),
        (npy_bytes(np.array([None])), r'type "\|O"'),
        (npy_bytes(np.array(["text"])), 'type "<U4"'),
        (npy_bytes(np.zeros(1, [("x", "f4")])), "records"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_named_with_its_fault(path, content, message):
    path.write_bytes(content)
    with pytest.raises(ValueError, match=message) as raised:
        torch.load(path)
    assert str(path) in str(raised.value)


def test_system_errors_keep_their_type(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"missing\.npy"):
        torch.load(tmp_path / "missing.npy")
    with pytest.raises(IsADirectoryError):
        torch.load(tmp_path)
    with pytest.raises(FileNotFoundError, match="save: cannot write"):
        torch.save(torch.ones(1), tmp_path / "missing/array.npy")


def test_what_the_format_cannot_hold_is_refused(path):
    with pytest.raises(TypeError, match="bfloat16"):
        torch.save(torch.ones(1, dtype=torch.bfloat16), path)
    with pytest.raises(TypeError, match="expected a tensor"):
        torch.save({"x": torch.ones(1)}, path)
    assert list(path.parent.iterdir()) == []


@pytest.mark.parametrize("descr", [*"?bBhHiIlLqQefdFD", ">d", "=i2", "float32", "uint8", "bool"])
def test_a_type_may_be_spelled_as_numpy_takes_it(path, descr):
    array = np.arange(3).astype(descr)
    header = f"{{u'descr': u'{descr}', 'fortran_order': False, 'shape': (3,)}}"
    path.write_bytes(with_header(header, array.tobytes()))
    np.testing.assert_array_equal(
        torch.load(path).numpy(), array.astype(array.dtype.name), strict=True
    )


def test_arrays_may_follow_each_other_in_a_stream():
    stream = io.BytesIO(npy_bytes(np.arange(2)) + npy_bytes(np.arange(3)) + b"rest")
    assert [torch.load(stream).tolist() for _ in range(2)] == [[0, 1], [0, 1, 2]]
    assert stream.read() == b"rest"


def test_files_are_named_by_strings_or_paths(tmp_path):
    torch.save(torch.arange(2), tmp_path / "é.npy")
    assert torch.load(str(tmp_path / "é.npy")).tolist() == [0, 1]
    with pytest.raises(ValueError, match="null"):
        torch.load("a\0b")
