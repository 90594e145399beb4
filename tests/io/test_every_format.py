"""What holds for all formats: truncation, mapping, atomic saves, streams and `map_location`."""

import io
import os
import re
import resource
import signal
from pathlib import Path

import numpy as np
import pytest

import rushlight as torch
from processes import python


@pytest.fixture(params=["npy", "npz", "safetensors", "pt"])
def path(request, tmp_path):
    return tmp_path / f"file.{request.param}"


def save(tensor, path):
    torch.save(tensor if path.suffix == ".npy" else {"x": tensor}, path)


def load(f, **options):
    loaded = torch.load(f, **options)
    return loaded["x"] if isinstance(loaded, dict) else loaded


def is_mapped(path):
    return str(path) in Path("/proc/self/maps").read_text()


def test_a_file_cut_anywhere_is_reported_as_truncated(path):
    save(torch.arange(3.0), path)
    for length in reversed(range(path.stat().st_size)):
        os.truncate(path, length)
        with pytest.raises(ValueError, match=f"load: .*'{re.escape(str(path))}'.* is truncated"):
            torch.load(path)


def test_a_change_of_any_byte_is_harmless_or_names_the_file(path):
    save(torch.arange(3.0), path)
    whole, messages = path.read_bytes(), []
    for position in range(len(whole)):
        with path.open("r+b") as file:
            file.write(whole[:position] + bytes([whole[position] ^ 0xFF]))
        try:
            values = load(path).tolist()
        except ValueError as error:
            messages.append(str(error))
        else:
            # Only archives have checksums.
            assert values == [0, 1, 2] if path.suffix in (".npz", ".pt") else len(values) == 3
    assert len(messages) > 50
    assert all(str(path) in message for message in messages)


@pytest.mark.parametrize(
    ("count", "mmap", "expected"),
    [(2**22, None, True), (2**22, False, False), (2**12, None, False), (2**12, True, True)],
)
def test_large_files_are_mapped_while_a_tensor_needs_them(path, count, mmap, expected):
    save(torch.arange(count, dtype=torch.int32), path)
    loaded = load(path, mmap=mmap)
    assert is_mapped(path) == expected
    np.testing.assert_array_equal(loaded.numpy(), np.arange(count))
    assert loaded.untyped_storage().nbytes() == 4 * count
    del loaded
    assert not is_mapped(path)


def test_a_mapped_tensor_and_its_file_change_independently(path):
    save(torch.ones(5000), path)
    first, second = load(path, mmap=True), load(path, mmap=True)
    first[:10] += 1
    assert load(path).sum() == second.sum() == 5000
    save(first[:2000], path)
    assert (load(path).sum(), first.sum(), second.sum()) == (2010, 5010, 5000)


def test_unaligned_data_is_copied_here_and_for_the_safetensors_package(tmp_path):
    header = b'{"x":{"dtype":"F64","shape":[1000],"data_offsets":[0,8000]}} '
    path = tmp_path / "file.safetensors"
    path.write_bytes(len(header).to_bytes(8, "little") + header + np.arange(1000.0).tobytes())
    loaded = load(path, mmap=True)
    assert (is_mapped(path), loaded.tolist()) == (False, [*range(1000)])

    (script := tmp_path / "script.py").write_text(
        "from safetensors.torch import load_file, save_file\n"
        f"save_file({{'x': -load_file({str(path)!r})['x']}}, {str(path)!r})"
    )
    python("-m", "rushlight", script)
    assert load(path).tolist() == [*range(0, -1000, -1)]


def test_a_failed_save_leaves_the_old_file_whole(path):
    save(torch.ones(3), path)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1000, limits[1]))
    try:
        with pytest.raises(OSError, match=f"{path.name}.*File too large"):
            save(torch.zeros(1000), path)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert list(path.parent.iterdir()) == [path]
    assert load(path).tolist() == [1, 1, 1]


def test_saving_keeps_a_link_and_the_mode(path):
    save(torch.zeros(1), path)
    path.chmod(0o640)
    link = path.with_stem("link")
    link.symlink_to(path)
    save(torch.ones(1), link)
    assert link.is_symlink()
    assert path.stat().st_mode & 0o777 == 0o640
    assert load(path).tolist() == [1]


def test_content_tells_the_format_of_any_path_or_stream(path):
    save(torch.arange(300_000), path)
    stream = io.BytesIO(b"skipped" + path.read_bytes())
    stream.seek(7)
    for source in (stream, path.rename(path.with_suffix(".bin"))):
        np.testing.assert_array_equal(load(source).numpy(), np.arange(300_000))
    assert stream.read() == b""


def test_the_error_of_a_stream_reaches_the_caller(path):
    class Failing(io.BytesIO):
        def read(self, count):
            if count > 16:
                raise OSError("unplugged")
            return super().read(count)

    save(torch.ones(100), path)
    with pytest.raises(OSError, match="unplugged"):
        torch.load(Failing(path.read_bytes()))


def test_map_location_in_all_forms(path, device):
    save(torch.arange(6.0).view(2, 3), path)

    def choose(storage, location):
        assert (storage.nbytes(), location) == (24, "cpu")
        return storage.to(device=device)

    for form in (device, torch.device(device), {"cpu": device}, choose):
        loaded = load(path, map_location=form)
        assert (loaded.device.type, loaded.tolist()) == (device, [[0, 1, 2], [3, 4, 5]])
    for form in ({"cuda:1": "meta"}, lambda storage, location: None):
        assert load(path, map_location=form).is_cpu
    assert load(path, map_location="meta").is_meta
    with pytest.raises(TypeError, match="map_location is a float"):
        load(path, map_location=1.0)


def test_a_file_that_shrinks_while_it_is_read_is_reported(path):
    class Shrinking(io.FileIO):
        def read(self, count):
            if count > 100_000:
                os.truncate(path, 50_000)
            return super().read(count)

    save(torch.ones(50_000), path)
    with Shrinking(path) as file, pytest.raises(ValueError, match="was truncated while"):
        torch.load(file)


def test_a_truncated_file_is_refused_before_its_mapping_is_touched(path):
    save(torch.ones(50_000, dtype=torch.bool), path)
    os.truncate(path, 20_000)
    with pytest.raises(ValueError, match="is truncated"):
        torch.load(path, mmap=True)
