"""Saving and loading: the files of `torch.save`, `.safetensors`, `.npy` and `.npz`."""

import os
from collections.abc import Mapping
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight.serialization import _checkpoints
from rushlight.serialization._allowed import (
    add_safe_globals,
    clear_safe_globals,
    get_safe_globals,
    permitted,
    safe_globals,
)
from rushlight.serialization._locations import MapLocation, default_restore_location, placer_for
from rushlight.serialization._rebuilding import PARAMETER_CLASS
from rushlight.serialization._streams import FileLike, is_path, open_input, open_output

__all__ = [
    "add_safe_globals",
    "clear_safe_globals",
    "default_restore_location",
    "get_safe_globals",
    "get_unsafe_globals_in_checkpoint",
    "load",
    "safe_globals",
    "save",
]


def save(
    obj: object,
    f: FileLike,
    pickle_module: Any = None,
    pickle_protocol: int = 2,
    _use_new_zipfile_serialization: bool = True,
) -> None:
    """Writes to a path or a binary file. A file at the path stays whole until the new one is.

    A path that ends in `.npy` takes a tensor, and one in `.npz` or `.safetensors` takes tensors by
    name. Anything else gets PyTorch's zip format, always through Python's own `pickle`.
    """
    name = os.fsdecode(f) if is_path(f) else ""
    if name.endswith(".npy"):
        if not isinstance(obj, Tensor):
            raise TypeError(f"save: obj is a {type(obj).__name__}; expected a tensor for {name!r}")
        _C._save_tensor(obj, name)
    elif name.endswith((".npz", ".safetensors")):
        _C._save_dict(_tensors_by_name(obj, name), name)
    else:
        with open_output(f) as write:
            _checkpoints.write(obj, write, pickle_protocol)


def _tensors_by_name(obj: object, path: str) -> dict[str, Tensor]:
    wanted = f"expected a dict of tensors by name for {path!r}"
    if not isinstance(obj, Mapping):
        raise TypeError(f"save: obj is a {type(obj).__name__}; {wanted}")
    for key, value in obj.items():
        if not (isinstance(key, str) and isinstance(value, Tensor)):
            raise TypeError(f"save: obj has a {type(value).__name__} at {key!r}; {wanted}")
    return dict(obj)


def load(
    f: FileLike,
    map_location: MapLocation = None,
    pickle_module: Any = None,
    *,
    weights_only: bool | None = None,
    mmap: bool | None = None,
    **pickle_load_args: Any,
) -> Any:
    """Reads a path or a seekable binary file in any format that `save` or `torch.save` writes.

    It never runs code from the file, whatever `weights_only` and `pickle_module` say: see
    `safe_globals`. With `mmap`, by default from 16 MiB on, a path is mapped copy-on-write.
    `map_location` is a device, a dict from saved devices to others, or a function of a storage
    and its saved device that returns a storage or None.
    """
    place = placer_for(map_location)
    file, finish = open_input(f, mmap)
    form, end = file.format(), file.size
    if form == "npy":
        array, end = file.read_npy()
        result: Any = place(array, "cpu")
    elif form == "safetensors":
        result = {name: place(tensor, "cpu") for name, tensor in file.read_safetensors().items()}
    elif form == "zip" and not _checkpoints.folder_in(archive := _C._ZipReader(file)):
        result = {name: place(tensor, "cpu") for name, tensor in archive.read_npz().items()}
    else:
        with _checkpoints.naming(file):
            checkpoint = _checkpoints.open_checkpoint(file)
            result, end = checkpoint.load(place, pickle_load_args), checkpoint.end
    finish(end)
    return result


def get_unsafe_globals_in_checkpoint(f: FileLike) -> list[str]:
    """The names of the classes and functions in a file of `torch.save` that `load` would refuse."""
    file, finish = open_input(f, mmap=False)
    with _checkpoints.naming(file):
        named = _checkpoints.open_checkpoint(file).survey().classes.keys()
    finish(0)
    return sorted(named - permitted().keys() - {PARAMETER_CLASS})
