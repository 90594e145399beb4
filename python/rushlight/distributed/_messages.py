"""Messages between two ranks. Those of one sender with one tag arrive in order."""

from collections.abc import Callable, Sequence

from rushlight._C import Tensor
from rushlight.distributed import _native
from rushlight.distributed._groups import GroupLike, handle_of, named_rank
from rushlight.distributed._work import Work

__all__ = ["P2POp", "batch_isend_irecv", "irecv", "isend", "recv", "send"]


def _source(group: GroupLike, src: int | None, group_src: int | None) -> int | None:
    return None if src is None and group_src is None else named_rank("src", group, src, group_src)


def send(
    tensor: Tensor,
    dst: int | None = None,
    group: GroupLike = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> None:
    """Returns only once `dst` is receiving the tensor."""
    _native.send(tensor, named_rank("dst", group, dst, group_dst), handle_of(group), tag)


def recv(
    tensor: Tensor,
    src: int | None = None,
    group: GroupLike = None,
    tag: int = 0,
    group_src: int | None = None,
) -> int:
    """Fills the tensor from `src`, or else from any member, and returns the sender."""
    return _native.recv(tensor, _source(group, src, group_src), handle_of(group), tag)


def isend(
    tensor: Tensor,
    dst: int | None = None,
    group: GroupLike = None,
    tag: int = 0,
    group_dst: int | None = None,
) -> Work:
    """Starts a `send`."""
    destination = named_rank("dst", group, dst, group_dst)
    return Work(_native.isend(tensor, destination, handle_of(group), tag))


def irecv(
    tensor: Tensor,
    src: int | None = None,
    group: GroupLike = None,
    tag: int = 0,
    group_src: int | None = None,
) -> Work:
    """Starts a `recv`."""
    return Work(_native.irecv(tensor, _source(group, src, group_src), handle_of(group), tag))


class P2POp:
    """A call of `isend` or `irecv`, for `batch_isend_irecv`."""

    def __init__(
        self,
        op: Callable[..., Work],
        tensor: Tensor,
        peer: int | None = None,
        group: GroupLike = None,
        tag: int = 0,
        group_peer: int | None = None,
    ) -> None:
        if op not in (isend, irecv):
            raise ValueError(f"P2POp: op is {op!r}; expected isend or irecv")
        self.op, self.tensor, self.group, self.tag = op, tensor, group, tag
        self.peer = named_rank("peer", group, peer, group_peer)


def batch_isend_irecv(p2p_op_list: Sequence[P2POp]) -> list[Work]:
    """Starts them all."""
    return [each.op(each.tensor, each.peer, each.group, each.tag) for each in p2p_op_list]
