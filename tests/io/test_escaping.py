"""Text from users and files, in messages, names and traces. It may hold anything."""

import io
import json
import pickle
import zipfile

import numpy as np
import pytest
import safetensors.numpy

import rushlight as torch
from pickles import archive_of, code

HOSTILE = 'a\0\x1b[2J\x7f\x9b"\\*/\u00e9\U0001f56fz'
X = torch.ones(1)


def load_member(name):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        archive.writestr(name.replace("\0", "?"), "")
    torch.load(io.BytesIO(stream.getvalue().replace(b"a?", b"a\0")))


def load_entry(name):
    header = json.dumps({name: {}}).encode()
    torch.load(io.BytesIO(len(header).to_bytes(8, "little") + header))


def load_global(name):
    torch.load(io.BytesIO(archive_of(code("module", name, pickle.STACK_GLOBAL, pickle.STOP))))


@pytest.mark.parametrize(
    "use",
    [
        torch.device,
        lambda text: torch.einsum(text, X),
        lambda text: torch.div(X, X, rounding_mode=text),
        lambda text: torch.fft.fft(X, norm=text),
        lambda text: torch.sum(X, **{text: 0}),
        load_member,
        load_entry,
        load_global,
    ],
)
def test_a_message_shows_all_of_a_text_and_no_control_character(use):
    with pytest.raises((RuntimeError, TypeError, ValueError, pickle.UnpicklingError)) as raised:
        use(HOSTILE)
    assert str(raised.value).replace("\n", "").isprintable()
    assert r"a\x00\x1b[2J\x7f" in str(raised.value)
    assert "\u00e9\U0001f56fz" in str(raised.value)


@pytest.mark.parametrize(
    "name",
    [
        b"\xff",
        b"\x80",
        b"\xc0\x80",
        b"\xe0\x9f\xbf",
        b"\xed\xa0\x80",
        b"\xf0\x8f\xbf\xbf",
        b"\xf4\x90\x80\x80",
        b"\xe2\x82",
        b"\xe2\x82a",
    ],
)
@pytest.mark.parametrize("suffix", ["npz", "safetensors"])
def test_a_name_that_is_not_utf8_is_not_written(tmp_path, suffix, name):
    with pytest.raises(ValueError, match="expected UTF-8") as raised:
        torch.save({name.decode(errors="surrogateescape"): X}, tmp_path / f"file.{suffix}")
    assert f'"{name.decode(errors="backslashreplace")}"' in str(raised.value)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("suffix", "read"), [("npz", np.load), ("safetensors", safetensors.numpy.load_file)]
)
def test_any_other_name_is_kept(tmp_path, suffix, read):
    edges = "\x80\u07ff\u0800\ud7ff\ue000\uffff\U00010000\U0010ffff"
    names = ["", "../../x", HOSTILE[2:] if suffix == "npz" else HOSTILE, edges]
    torch.save(dict.fromkeys(names, X), path := tmp_path / f"file.{suffix}")
    assert list(torch.load(path)) == names
    assert sorted(read(path)) == sorted(names)


def test_a_checkpoint_may_name_its_folder_in_any_bytes():
    """PyTorch names it after the file."""
    content = archive_of(code(5, pickle.STOP)).replace(b"a/data", b"\xe9/data")
    assert torch.load(io.BytesIO(content)) == 5


def test_a_label_stays_a_string_in_a_trace_and_one_row_in_a_table(tmp_path):
    label = HOSTILE + '\n"}]}'
    with torch.profiler.profile() as recorded, torch.profiler.record_function(label):
        X.neg()
    recorded.export_chrome_trace(path := tmp_path / "trace.json")
    assert label in [event["name"] for event in json.loads(path.read_bytes())["traceEvents"]]
    rows = recorded.key_averages().table().split("\n")
    assert all(row.isprintable() for row in rows)
    assert sum(row.startswith(r"a\x00") and '"}]}' in row for row in rows) == 1
