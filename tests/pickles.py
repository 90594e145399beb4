"""Files of `torch.save` with any pickle in them."""

import io
import pickle
import pickletools
import struct
import zipfile

# By their keys: four float32s, and int64s that can be the indices of a sparse tensor.
STORAGES = {
    "0": struct.pack("<4f", 1, 2, 3, 4),
    "1": struct.pack("<4q", 0, 1, 2, 3),
    "2": struct.pack("<4q", 0, 1, 2, 4),
}


def archive_of(pickled, compression=zipfile.ZIP_STORED):
    with zipfile.ZipFile(stream := io.BytesIO(), "w", compression) as archive:
        archive.writestr("a/data.pkl", pickled)
        for key, content in STORAGES.items():
            archive.writestr(f"a/data/{key}", content)
    return stream.getvalue()


def old_file_of(pickled):
    """The format before PyTorch 1.6. The pickle must use storage 0 and no other."""
    start = b"".join(
        pickle.dumps(part, 2) for part in (0x1950A86A20F9469CFC6C, 1001, {"little_endian": True})
    )
    return start + pickled + pickle.dumps(["0"], 2) + struct.pack("<q", 4) + STORAGES["0"]


def code(*parts):
    """The instructions that push these values. Bytes are instructions already."""
    return b"".join(map(_push, parts))


def _push(part):
    if isinstance(part, bytes):
        return part
    if isinstance(part, tuple):
        return pickle.MARK + code(*part) + pickle.TUPLE
    return pickletools.optimize(pickle.dumps(part, 2))[2:-1]


def named(name):
    module, _, attribute = name.rpartition(".")
    return f"c{module}\n{attribute}\n".encode()


def call(name, *arguments):
    return code(named(name), arguments, pickle.REDUCE)


def storage(key="0"):
    kind = named("torch.FloatStorage" if key == "0" else "torch.LongStorage")
    return code(("storage", kind, key, "cpu", 4), pickle.BINPERSID)


def tensor(size=(4,), stride=(1,), offset=0, *, key="0", flags=None):
    arguments = (storage(key), offset, size, stride, False, None, flags)
    return call("torch._utils._rebuild_tensor_v2", *arguments)


def sparse(layout, *parts):
    kind = call("torch.serialization._get_layout", f"torch.sparse_{layout}")
    return call("torch._utils._rebuild_sparse_tensor", kind, parts)
