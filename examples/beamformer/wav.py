"""Reads and writes WAV files. Python's `wave` takes neither floats nor most multi-channel files."""

import struct
from pathlib import Path
from typing import NamedTuple

import rushlight as torch
from rushlight import Tensor

INTEGERS, FLOATS, EXTENSIBLE = 1, 3, 0xFFFE
# The tag of the encoding, channels, frames and bytes a second, bytes a frame, bits a sample.
FORMAT = struct.Struct("<HHIIHH")


class Sound(NamedTuple):
    samples: Tensor  # [channels, time], float32, with full scale at 1.
    rate: int


def _chunks(path: str) -> dict[bytes, memoryview]:
    """A chunk that claims more than the file holds is cut, as after an interrupted recording."""
    contents = memoryview(bytearray(Path(path).read_bytes()))
    if bytes(contents[:4]) != b"RIFF" or bytes(contents[8:12]) != b"WAVE":
        raise ValueError(f"{path} does not begin with RIFF and WAVE; expected a WAV file")
    chunks: dict[bytes, memoryview] = {}
    start = 12
    while start + 8 <= len(contents):
        name, size = struct.unpack_from("<4sI", contents, start)
        chunks.setdefault(name, contents[start + 8 : start + 8 + size])
        start += 8 + size + size % 2
    return chunks


def _decode(raw: Tensor, tag: int) -> Tensor:
    """From the bytes of each sample, which are the last dimension."""
    width = raw.shape[-1]
    if tag == FLOATS:
        return raw.clone().view(torch.float32 if width == 4 else torch.float64).float()
    if width == 1:  # Only these are unsigned.
        return raw / 128 - 1
    return torch.constant_pad_nd(raw, (4 - width, 0)).view(torch.int32) / 2**31


def read(path: str) -> Sound:
    chunks = _chunks(path)
    header, data = chunks.get(b"fmt ", b""), chunks.get(b"data", b"")
    if len(header) < FORMAT.size:
        raise ValueError(f"{path} has no format chunk; expected a WAV file")
    tag, channels, rate, _, frame_bytes, bits = FORMAT.unpack_from(header)
    if tag == EXTENSIBLE and len(header) >= 26:
        (tag,) = struct.unpack_from("<H", header, 24)
    width = (bits + 7) // 8
    if width not in {INTEGERS: (1, 2, 3, 4), FLOATS: (4, 8)}.get(tag, ()):
        raise ValueError(
            f"{path} has encoding {tag} with {bits} bits; expected uncompressed integers or floats"
        )
    if rate == 0 or not 0 < frame_bytes == channels * width <= len(data):
        raise ValueError(f"{path} is empty or its format is damaged; expected samples")
    raw = torch.frombuffer(data, dtype=torch.uint8, count=len(data) // frame_bytes * frame_bytes)
    return Sound(_decode(raw.view(-1, channels, width), tag).squeeze(-1).T, rate)


def write(path: str, sound: Sound) -> None:
    """In floats, so that nothing is clipped."""
    channels = len(sound.samples)
    values = sound.samples.T.flatten().tolist()
    data = struct.pack(f"<{len(values)}f", *values)
    header = FORMAT.pack(FLOATS, channels, sound.rate, 4 * channels * sound.rate, 4 * channels, 32)
    Path(path).write_bytes(
        _chunk(b"RIFF", b"WAVE" + _chunk(b"fmt ", header) + _chunk(b"data", data))
    )


def _chunk(name: bytes, contents: bytes) -> bytes:
    return struct.pack("<4sI", name, len(contents)) + contents
