"""Small inputs that ask for vast memory, time or stack, each with the words of its refusal.

As a program, it tries each in a process with little of those, and prints the outcomes in JSON.
"""

import functools
import io
import json
import os
import pickle
import resource
import struct
import tempfile
import zlib
from pickle import APPEND, APPENDS, BUILD, EMPTY_DICT, EMPTY_LIST, MARK, POP, SETITEM, SETITEMS

import rushlight as torch
from pickles import archive_of, call, code, named, old_file_of, sparse, storage, tensor
from processes import memory_in_use

MEMORY_BYTES, CPU_SECONDS = 1 << 29, 30


def put(number):
    return pickle.LONG_BINPUT + struct.pack("<I", number)


def get(number):
    return pickle.LONG_BINGET + struct.pack("<I", number)


def npy_header(shape):
    text = f"{{'descr': '|u1', 'fortran_order': False, 'shape': {shape}}}".encode()
    return b"\x93NUMPY\2\0" + struct.pack("<I", len(text)) + text


def zip_of(name, packed, size, copies=1):
    """One deflated member, which the directory may list under several names."""
    fields = struct.pack("<HHHIIIIHH", 45, 0, 8, 0, 0, len(packed), 2**32 - 1, len(name), 12)
    extra = struct.pack("<HHQ", 1, 8, size)
    body = b"PK\3\4" + fields + name + extra + packed
    directory = b"".join(
        b"PK\1\2\0\0" + fields + bytes(14) + bytes([name[0] + i]) + name[1:] + extra
        for i in range(copies)
    )
    end = struct.pack("<IHHIIH", 0, copies, copies, len(directory), len(body), 0)
    return body + directory + b"PK\5\6" + end


def zip_bomb(name, start, mebibytes, copies=1):
    """A member that truly inflates to `start` and that many zeros."""

    def blocks(content):
        packer = zlib.compressobj(wbits=-15)
        return packer.compress(content) + packer.flush(zlib.Z_FULL_FLUSH)

    packed = blocks(start) + blocks(bytes(1 << 20)) * mebibytes + b"\3\0"
    return zip_of(name, packed, len(start) + (mebibytes << 20), copies)


def load(content):
    return torch.load(io.BytesIO(content))


def load_header(text):
    return load(struct.pack("<Q", len(text)) + text)


def load_pickle(*parts):
    return load(archive_of(code(*parts) + pickle.STOP))


def load_old_pickle(*parts):
    return load(old_file_of(code(storage(), POP, *parts) + pickle.STOP))


def load_vast_directory():
    """The file is a hole of 2 GiB between two records."""
    with tempfile.NamedTemporaryFile() as file:
        file.write(b"PK\1\2")
        file.seek(2**31)
        file.write(b"PK\5\6" + struct.pack("<IHHIIH", 0, 1, 1, 2**31, 0, 0))
        file.flush()
        torch.load(file.name, mmap=False)


def shared_rows(row, depth):
    return functools.reduce(lambda inner, _: [inner, inner], range(depth), row)


class Endless:
    def __len__(self):
        return 2

    def __getitem__(self, index):
        return 1


def chain(link, length=100_000):
    """Objects from `link(inner)`, each of which holds the one before."""
    return code(None, put(0), POP, (link(get(0)) + put(0) + POP) * length, None)


def chain_from_the_top(length=100_000):
    """Each deque is still empty when it is put into the one before."""
    step = code(get(1), call("collections.deque"), put(1), APPEND, POP)
    return code(call("collections.deque"), put(1), step * length)


def colliding_keys():
    return code(*(code(i * (2**61 - 1), None) for i in range(20_000)))


def repeated(value, use, count=20_000):
    return code(value, put(0), POP, EMPTY_LIST, MARK, use(get(0)) * count, APPENDS)


DEEP_TUPLE = code((), pickle.TUPLE1 * 300_000)
# A tuple with 2^60 leaves, and a tensor with 2^40 elements.
WIDE_TUPLE = code(1, (pickle.DUP + pickle.TUPLE2) * 60)
WIDE_TENSOR = tensor((2**40,), (0,))
LONG_LIST = code(EMPTY_LIST, MARK, pickle.NONE * 100_000, APPENDS)
MANY_NAMES = {str(i): None for i in range(10_000)}
WITH_STATE = "torch._utils._rebuild_parameter_with_state"
FROM_TYPE = "torch._tensor._rebuild_from_type_v2"
DEEP, OFTEN, UNUSUAL = "at most 1000 levels", "repeats objects too often", "as no pickler does"

PICKLES = {
    "deep key": (lambda: (EMPTY_DICT, DEEP_TUPLE, None, SETITEM), DEEP),
    "deep member": (lambda: (call("builtins.set", (DEEP_TUPLE,)),), DEEP),
    "deep list": (lambda: (EMPTY_LIST * 5000, APPEND * 4999), DEEP),
    "deep slice": (lambda: (chain(lambda x: call("builtins.slice", x)),), DEEP),
    "deep deque": (lambda: (chain(lambda x: call("collections.deque", (x,))),), DEEP),
    "deep deque, top first": (lambda: (chain_from_the_top(),), DEEP),
    "deep defaultdict": (
        lambda: (chain(lambda x: code(call("collections.defaultdict"), 0, x, SETITEM)),),
        DEEP,
    ),
    "wide key": (lambda: (MARK, WIDE_TUPLE, None, pickle.DICT), OFTEN),
    "wide frozenset": (lambda: (MARK, WIDE_TUPLE, pickle.FROZENSET), OFTEN),
    "wide set": (lambda: (pickle.EMPTY_SET, MARK, WIDE_TUPLE, pickle.ADDITEMS), OFTEN),
    "wide pair": (
        lambda: (call("collections.OrderedDict", code(MARK, (WIDE_TUPLE, 0), pickle.LIST)),),
        OFTEN,
    ),
    "wide reference": (lambda: (WIDE_TUPLE, pickle.BINPERSID), "no storage"),
    "wide encoding": (lambda: (call("_codecs.encode", "", WIDE_TUPLE),), r"\(str, tuple\)"),
    "wide function": (lambda: (WIDE_TUPLE, (), pickle.REDUCE), "not callable"),
    "wide data": (lambda: (call("torch.FloatTensor", WIDE_TUPLE),), UNUSUAL),
    "wide indices": (lambda: (sparse("coo", WIDE_TUPLE, tensor(), (4,)),), "than tensors"),
    "colliding keys": (lambda: (EMPTY_DICT, MARK, colliding_keys(), SETITEMS), OFTEN),
    "colliding memo": (lambda: (None, b"p2305843009213693951\n"), "beyond 32 bits"),
    "copied list": (lambda: (repeated(LONG_LIST, lambda x: call("collections.deque", x)),), OFTEN),
    "copied text": (
        lambda: (repeated("x" * 10**6, lambda x: call("_codecs.encode", x, "latin1")),),
        OFTEN,
    ),
    "copied state": (
        lambda: (repeated(MANY_NAMES, lambda x: call(WITH_STATE, tensor(), False, None, x), 2000),),
        OFTEN,
    ),
    "doubled list": (
        lambda: (code([0]), put(0), code(call("builtins.slice", 0, 0), get(0), SETITEM) * 60),
        UNUSUAL,
    ),
    "list of a tensor": (lambda: (call("builtins.list", WIDE_TENSOR),), UNUSUAL),
    "set of a tensor": (lambda: (call("builtins.set", WIDE_TENSOR),), r"with \(Tensor\)"),
    "tensor as arguments": (lambda: (named("builtins.slice"), WIDE_TENSOR, pickle.REDUCE), "tuple"),
    "written tensor": (lambda: (WIDE_TENSOR, None, 0, SETITEM), UNUSUAL),
    "assigned property": (
        lambda: (call(WITH_STATE, WIDE_TENSOR, False, None, (None, {"real": 0})),),
        "a property",
    ),
    "negated tensor": (lambda: (tensor((2**40,), (0,), flags={"neg": True}),), "too often"),
    "sparse tensor": (
        lambda: (sparse("coo", tensor((1, 2**40), (0, 0), key="1"), WIDE_TENSOR, (4,)),),
        "too often",
    ),
    "uninitialised tensor": (lambda: (call("torch.Tensor", 2**28),), UNUSUAL),
    "new tensor": (lambda: (named("torch.Tensor"), (2**28,), pickle.NEWOBJ), UNUSUAL),
    "instance of a tensor": (lambda: (MARK, 2**28, b"itorch\nTensor\n"), UNUSUAL),
    "tensor by another call": (
        lambda: (call(FROM_TYPE, *[named("torch.Tensor")] * 2, (2**28,), None),),
        "it calls",
    ),
    "tensor by a method": (
        lambda: (
            call("collections.Counter"),
            EMPTY_DICT,
            "__setstate__",
            named("torch.Tensor"),
            SETITEM,
            BUILD,
            2**28,
            BUILD,
        ),
        "replace a method",
    ),
    "count of bytes": (lambda: (call("builtins.bytearray", 2**40),), r"with \(int\)"),
    "length of text": (lambda: (pickle.BINUNICODE8, struct.pack("<Q", 2**40)), "truncated"),
    "length of a frame": (lambda: (pickle.FRAME, struct.pack("<Q", 2**40)), "truncated"),
    "long name": (lambda: (named("a." + "b" * 5000),), "more than 1000 characters"),
    "rank": (lambda: (tensor((1,) * 65, (1,) * 65),), "at most 64"),
    "offset": (lambda: (tensor(offset=1),), "at most the storage's 16"),
    "negative offset": (lambda: (tensor(offset=-1),), "at least 0"),
    "stride": (lambda: (tensor(stride=(2**62,)),), "overflows"),
    "negative stride": (lambda: (tensor(stride=(-1,), offset=3),), "none negative"),
}

CASES = {
    **{
        f"pickle: {name}": (lambda make=make: load_pickle(*make()), words)
        for name, (make, words) in PICKLES.items()
    },
    "old pickle: deep key": (lambda: load_old_pickle(MARK, DEEP_TUPLE, pickle.FROZENSET), DEEP),
    "old pickle: wide key": (lambda: load_old_pickle(MARK, WIDE_TUPLE, pickle.FROZENSET), OFTEN),
    "zip: vast pickle": (
        lambda: load(zip_bomb(b"a/data.pkl", b"", 2000)),
        "data.pkl would inflate",
    ),
    "zip: vast array": (
        lambda: load(zip_bomb(b"x.npy", npy_header((9000 << 20,)), 9000)),
        "at most 8589934592",
    ),
    "zip: array beyond memory": (
        lambda: load(zip_bomb(b"x.npy", npy_header((7000 << 20,)), 7000)),
        "OutOfMemoryError",
    ),
    "zip: zeros": (lambda: load(zip_bomb(b"x.npy", b"", 4000)), "expected a .npy file"),
    "zip: zeros after an array": (
        lambda: load(zip_bomb(b"x.npy", npy_header((1,)), 4000)),
        "expected 1 for uint8",
    ),
    "zip: false size": (lambda: load(zip_of(b"x.npy", b"\3\0", 2**32)), "cannot hold"),
    "zip: overlap": (lambda: load(zip_bomb(b"a.npy", npy_header((2**20,)), 1, 20)), "overlap"),
    "zip: directory": (load_vast_directory, "at most 1073741824"),
    "npy: header": (lambda: load(npy_header("()" + " " * 2**20)), "at most 1048576"),
    "npy: rank": (lambda: load(npy_header((1,) * 100_000)), "at most 64 dimensions"),
    "npy: nesting": (lambda: load(npy_header("(" * 500_000)), "malformed"),
    "npy: size": (lambda: load(npy_header((2**50,))), "truncated"),
    "safetensors: header": (lambda: load(struct.pack("<Q", 10**8 + 1) + b"{"), "at most 100000000"),
    "safetensors: nesting": (lambda: load_header(b'{"x":{"y":' + b"[" * 10**6), "128 levels"),
    "safetensors: entries": (lambda: load_header(b"{" + b'"":{},' * 5 * 10**6), "incomplete"),
    "safetensors: lines": (lambda: load_header(b"{" + b"\n" * 3 * 10**7 + b"?"), "not JSON"),
    "einsum: operands": (lambda: torch.einsum("," * 10**7, torch.ones(())), "at most 4096"),
    "einsum: subscripts": (lambda: torch.einsum("i" * 10**8, torch.ones(1)), "at most 64"),
    "einsum: many operands": (
        lambda: torch.einsum("," * 1999, *[torch.ones(())] * 2000).item(),
        "^1.0$",
    ),
    "device: length": (lambda: torch.device("cuda:" + "1" * 10**7), r'1"\.\.\.; expected'),
    "tensor: nesting": (
        lambda: torch.tensor(functools.reduce(lambda x, _: [x], range(10**5), 0)),
        "64 deep",
    ),
    "tensor: shared rows": (lambda: torch.tensor(shared_rows([0], 40)), "MemoryError"),
    "tensor: shared empty rows": (lambda: torch.tensor(shared_rows([], 60)).dim(), "^61$"),
    "tensor: endless row": (lambda: torch.tensor(Endless()).tolist(), r"^\[1, 1\]$"),
    "tensor: vast second row": (lambda: torch.tensor([[0], range(2**40)]), "length 1 at dim 1"),
}


def outcome_under_limits(action):
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        used, _ = memory_in_use()
        resource.setrlimit(resource.RLIMIT_AS, (used + MEMORY_BYTES,) * 2)
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS,) * 2)
        try:
            outcome = str(action())
        except Exception as error:
            outcome = f"{type(error).__name__}: {error}"
        # The error has been freed by now, with all that the pickle had made.
        os.write(writing, outcome.encode())
        os._exit(0)
    os.close(writing)
    with open(reading) as pipe:
        outcome = pipe.read()
    _, status = os.waitpid(child, 0)
    return f"ended with status {status}" if status else outcome


if __name__ == "__main__":
    print(json.dumps({name: outcome_under_limits(case[0]) for name, case in CASES.items()}))
