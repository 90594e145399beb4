"""Collectives and messages of Python objects.

Unpickling can run any code, so these trust the job's other ranks, which run the same user's
program. With `weights_only` on both sides, objects travel as `save` writes and `load` allows them.
A tensor arrives on the device that it had on its sender. `device` and `use_batch` are not needed.
"""

import io
import pickle
from collections.abc import Sequence
from typing import Any

import rushlight
from rushlight import _C, int64, uint8
from rushlight._C import Tensor
from rushlight._C.functions import empty
from rushlight.distributed import _collectives, _messages
from rushlight.distributed._groups import (
    GroupLike,
    get_rank,
    get_world_size,
    is_outside,
    named_rank,
)

__all__ = [
    "all_gather_object",
    "broadcast_object_list",
    "gather_object",
    "recv_object_list",
    "scatter_object_list",
    "send_object_list",
]


def _encode(value: object, weights_only: bool) -> Tensor:
    _C._stop_tracing("sends a Python object to another rank")
    stream = io.BytesIO()
    (rushlight.save if weights_only else pickle.dump)(value, stream)
    return _C.frombuffer(stream.getbuffer(), dtype=uint8)


def _decode(data: Tensor, weights_only: bool) -> Any:
    _C._stop_tracing("receives a Python object from another rank")
    content = bytearray(len(data))
    _C.frombuffer(content, dtype=uint8).copy_(data)
    return rushlight.load(io.BytesIO(content)) if weights_only else pickle.loads(content)


def _numbers(*values: int) -> Tensor:
    return _C.tensor(values, dtype=int64, device="cpu")


def _room(size: int) -> Tensor:
    return empty(size, dtype=uint8, device="cpu")


def _shared_sizes(data: Tensor, group: GroupLike) -> list[int]:
    sizes = _numbers(*[0] * get_world_size(group))
    _collectives.all_gather_into_tensor(sizes, _numbers(len(data)), group)
    return [*sizes.tolist()]


def _checked(caller: str, items: Sequence[Any] | None, count: int) -> Any:
    if (given := len(items or ())) != count:
        raise ValueError(f"{caller}: the list has {given} elements; expected {count} on this rank")
    return items


def all_gather_object(
    object_list: list[Any], obj: object, group: GroupLike = None, weights_only: bool = False
) -> None:
    """`object_list[i]` becomes a copy of member i's object."""
    if is_outside(group):
        return
    _checked("all_gather_object", object_list, get_world_size(group))
    data = _encode(obj, weights_only)
    parts = [*map(_room, _shared_sizes(data, group))]
    _collectives.all_gather(parts, data, group)
    object_list[:] = [_decode(part, weights_only) for part in parts]


def gather_object(
    obj: object,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: GroupLike = None,
    group_dst: int | None = None,
    weights_only: bool = False,
) -> None:
    """`all_gather_object` for `dst` alone, by default rank 0. The others give no list."""
    if is_outside(group):
        return
    root = _collectives.root_rank("dst", group, dst, group_dst)
    count = get_world_size(group) if root == get_rank() else 0
    results = _checked("gather_object", object_gather_list, count)
    data = _encode(obj, weights_only)
    parts = [*map(_room, _shared_sizes(data, group)[:count])]
    _collectives.gather(data, parts, root, group)
    if parts:
        results[:] = [_decode(part, weights_only) for part in parts]


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: GroupLike = None,
    device: Any = None,
    group_src: int | None = None,
    weights_only: bool = False,
) -> None:
    """The list's items become copies of those on `src`, by default rank 0."""
    if is_outside(group):
        return
    root = _collectives.root_rank("src", group, src, group_src)
    is_root = root == get_rank()
    data = _encode([*object_list], weights_only) if is_root else _room(0)
    _collectives.broadcast(size := _numbers(len(data)), root, group)
    _collectives.broadcast(data := data if is_root else _room(int(size)), root, group)
    if not is_root:
        items = _decode(data, weights_only)
        _checked("broadcast_object_list", object_list, len(items))[:] = items


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: Sequence[Any] | None = None,
    src: int | None = None,
    group: GroupLike = None,
    group_src: int | None = None,
    weights_only: bool = False,
) -> None:
    """Member i's first output becomes a copy of input i on `src`, by default rank 0."""
    if is_outside(group):
        return
    if not scatter_object_output_list:
        raise ValueError("scatter_object_list: the output list is empty; expected one element")
    root = _collectives.root_rank("src", group, src, group_src)
    parts = []
    if root == get_rank():
        items = _checked("scatter_object_list", scatter_object_input_list, get_world_size(group))
        parts = [_encode(item, weights_only) for item in items]
    _collectives.scatter(size := _numbers(0), [_numbers(len(part)) for part in parts], root, group)
    _collectives.scatter(data := _room(int(size)), parts, root, group)
    scatter_object_output_list[0] = _decode(data, weights_only)


def send_object_list(
    object_list: Sequence[Any],
    dst: int | None = None,
    group: GroupLike = None,
    device: Any = None,
    group_dst: int | None = None,
    use_batch: bool = False,
    weights_only: bool = False,
) -> None:
    """Sends copies of the items to a `recv_object_list`."""
    destination = named_rank("dst", group, dst, group_dst)
    data = _encode([*object_list], weights_only)
    _messages.send(_numbers(len(data)), destination, group)
    _messages.send(data, destination, group)


def recv_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: GroupLike = None,
    device: Any = None,
    group_src: int | None = None,
    use_batch: bool = False,
    weights_only: bool = False,
) -> int:
    """Fills the list from `src`, or else from any member, and returns the sender."""
    if is_outside(group):
        return -1
    sender = _messages.recv(size := _numbers(0), src, group, group_src=group_src)
    _messages.recv(data := _room(int(size)), sender, group)
    items = _decode(data, weights_only)
    _checked("recv_object_list", object_list, len(items))[:] = items
    return sender
