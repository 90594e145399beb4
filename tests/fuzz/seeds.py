"""Valid inputs from which each fuzzer starts, and the words that it may insert."""

import collections
import io
import pickle
import pickletools
import zipfile
from unittest import mock

import numpy as np
import safetensors.numpy

import pickles
import rushlight as torch
from rushlight.serialization._allowed import ALWAYS

# The last is large enough to be used where it lies in a mapped file.
ARRAYS = [
    np.array(True),
    np.arange(6, dtype="<i2").reshape(2, 3),
    np.zeros((2, 0), "u8"),
    np.ones((1, 2, 1), "c8"),
    np.zeros(1030, "f4"),
]


class Settings:
    """A class that the user allows."""


def written(write, *arguments, **keywords):
    write(stream := io.BytesIO(), *arguments, **keywords)
    return stream.getvalue()


def npy():
    for array in (*ARRAYS, np.ones((2, 3), ">c16", "F"), np.zeros(600, ">f8")):
        for version in (1, 2, 3):
            yield written(np.lib.format.write_array, array, (version, 0))


def npz():
    for write in (np.savez, np.savez_compressed):
        for arrays in ([], ARRAYS[:1], ARRAYS[1:3], ARRAYS[3:]):
            yield written(write, *arrays)
            with mock.patch.object(zipfile, "ZIP64_LIMIT", 10):
                yield written(write, *arrays)
    yield written(np.savez_compressed, np.zeros(2**21 + 1, "u1"))


def safetensors_files():
    for arrays in ([], ARRAYS[:1], ARRAYS[1:4], ARRAYS[3:]):
        named = {f'{i}"\u00e9\n': array for i, array in enumerate(arrays)}
        yield safetensors.numpy.save(named)
        yield safetensors.numpy.save(named, {"format": "pt"}) if arrays else b"\2\0\0\0\0\0\0\0{}"


def einsum():
    for equation in (
        "ij,jk->ik",
        "ii",
        "b...ij, b...jk",
        "i,j,k->kji",
        "aBa,Bc,cd,d->",
        ",...->...",
    ):
        yield from (bytes([choice]) + equation.encode() for choice in (0, 1, 2, 255))


def device():
    return [b"cpu", b"cuda:0", b"vulkan:32767", b"meta:12"]


def generator():
    return [bytes(torch.Generator().get_state().tolist())]


def checkpoint():
    settings = Settings()
    settings.rate = {
        (1, frozenset({2.5})): collections.defaultdict(list, a=collections.deque([1j]))
    }
    plain = [settings, collections.Counter("aab"), {b"a"}, bytearray(b"b"), slice(1), 2**70]
    noted = torch.nn.Parameter(torch.ones(4))
    noted.note = torch.Size([2]), torch.device("cpu"), torch.half
    subclass = torch.ones(4).view(torch.uint16)
    subclass.note = None
    for protocol in (0, 2, 4, 5):
        for obj in (plain, noted, subclass, torch.nn.Linear(4, 1, False).state_dict()):
            file = written(
                lambda stream, *rest: torch.save(rest[0], stream, None, rest[1]), obj, protocol or 2
            )
            yield file
            yield b"P" + zipfile.ZipFile(io.BytesIO(file)).read("archive/data.pkl")
        yield b"P" + pickle.dumps(plain[1:], protocol)
    indices = pickles.tensor(key="1")
    for program in (
        pickles.tensor((2, 2), (0, 2), 1, flags={"neg": True, "conj": True}),
        pickles.call(
            "torch._utils._rebuild_meta_tensor_no_storage",
            pickles.named("torch.int8"),
            (2,),
            (3,),
            False,
        ),
        pickles.sparse(
            "coo", pickles.tensor((1, 4), (4, 1), key="1"), pickles.tensor(), (5,), True
        ),
        pickles.sparse("csr", pickles.tensor(key="2"), indices, pickles.tensor(), (3, 4)),
    ):
        yield b"P" + program + pickle.STOP
    yield pickles.old_file_of(pickles.tensor() + pickle.STOP)


LARGE = [str(2**bits + step).encode() for bits in (31, 32, 63) for step in (-1, 0)]
NPY_WORDS = [
    *(b"'descr'", b"'fortran_order'", b"'shape'", b"True", b"False", b"L", b"u'", b"[", b"1," * 8),
    *(b'"b1"', b"'>c16'", b"'=f2'", b"'?'", b"float64", *LARGE),
]
ZIP_WORDS = [
    b"PK\1\2",
    b"PK\3\4",
    b"PK\5\6",
    b"PK\6\6",
    b"PK\6\7",
    b"\xff" * 4,
    b"\1\0\x18\0",
    b"/data.pkl",
]
JSON_WORDS = [
    *(b'"dtype":', b'"shape":', b'"data_offsets":', b'"__metadata__":', b'"x":[', b"[" * 32),
    *(b"null", b"true", b"1e9", b"-1", rb"\u0000", rb"\ud83d\udd6f"),
    *(b'"BOOL"', b'"U8"', b'"I16"', b'"BF16"', b'"F64"', b'"C64"'),
    b'"e":{"dtype":"U8","shape":[0],"data_offsets":[0,0]},',
]
CHECKPOINT_WORDS = [
    *(opcode.code.encode("latin1") for opcode in pickletools.opcodes if opcode.arg is None),
    *(pickles.named(name) for name in ALWAYS if ".cuda." not in name),
    *(
        pickles.code(word)
        for word in ("neg", "grad", "keys", "__setstate__", "module", "1", 0, 1.5)
    ),
    *(prefix + bytes([index]) for prefix in (pickle.BINPUT, pickle.BINGET) for index in range(8)),
    pickles.storage(),
    pickles.tensor((2**40,), (0,)),
]

# For each fuzzer, its seeds, its words and the most bytes in an input.
TARGETS = {
    "npy": (npy, NPY_WORDS, 6000),
    "npz": (npz, NPY_WORDS + ZIP_WORDS, 6000),
    "safetensors": (safetensors_files, JSON_WORDS + LARGE, 6000),
    "einsum": (einsum, [b"->", b"...", b",", b",a,a,a,a,a,a,a,a", "\u2192".encode()], 400),
    "device": (device, [b"cpu", b"cuda", b"vulkan", b"meta", b":", *LARGE], 400),
    "generator": (generator, [b"Phlx", b"\xff" * 8], 64),
    "checkpoint": (checkpoint, CHECKPOINT_WORDS, 3000),
}
