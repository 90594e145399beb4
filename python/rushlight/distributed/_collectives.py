"""Calls that all members of a group make, in the same order. Autograd does not record them.

With `async_op` each returns a `Work` at once. `src` and `dst` are ranks of the whole job, and
`group_src` and `group_dst` are places in the group.
"""

from collections.abc import Callable, Sequence
from datetime import timedelta

from rushlight._C import Tensor
from rushlight.distributed import _native
from rushlight.distributed._groups import GroupLike, handle_of, named_rank
from rushlight.distributed._native import ReduceOp
from rushlight.distributed._work import Work, milliseconds

__all__ = [
    "all_gather",
    "all_gather_into_tensor",
    "all_gather_single",
    "all_reduce",
    "all_to_all",
    "all_to_all_single",
    "barrier",
    "broadcast",
    "gather",
    "monitored_barrier",
    "reduce",
    "reduce_scatter",
    "reduce_scatter_single",
    "reduce_scatter_tensor",
    "scatter",
]


def _run(
    call: Callable[..., _native.Work], group: GroupLike, async_op: bool, *arguments: object
) -> Work | None:
    work = call(*arguments, handle_of(group), bool(async_op))
    return Work(work) if async_op else None


def _or_empty(items: Sequence[object] | None) -> Sequence[object]:
    return () if items is None else items


def root_rank(name: str, group: GroupLike, in_job: int | None, in_group: int | None) -> int:
    """`named_rank`, or 0 if neither is given."""
    return named_rank(name, group, 0 if in_job is None and in_group is None else in_job, in_group)


def barrier(
    group: GroupLike = None,
    async_op: bool = False,
    device_ids: Sequence[int] | None = None,
    timeout: timedelta | None = None,
) -> Work | None:
    """Ends once all members have called it. `device_ids` is not needed."""
    work = _native.barrier(handle_of(group), bool(async_op), milliseconds(timeout))
    return Work(work) if async_op else None


def monitored_barrier(
    group: GroupLike = None, timeout: timedelta | None = None, wait_all_ranks: bool = False
) -> None:
    """`barrier`, whose error always names the ranks that did not come."""
    barrier(group, timeout=timeout)


def broadcast(
    tensor: Tensor,
    src: int | None = None,
    group: GroupLike = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Gives the tensor the values that it has on `src`."""
    root = named_rank("src", group, src, group_src)
    return _run(_native.broadcast, group, async_op, tensor, root)


def all_reduce(
    tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: GroupLike = None, async_op: bool = False
) -> Work | None:
    """Combines the members' tensors in place. All get the same bits."""
    return _run(_native.all_reduce, group, async_op, tensor, op)


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: GroupLike = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Combines the members' tensors in that of `dst`, and leaves the others as they are."""
    root = named_rank("dst", group, dst, group_dst)
    return _run(_native.reduce, group, async_op, tensor, root, op)


def reduce_scatter(
    output: Tensor,
    input_list: Sequence[Tensor],
    op: ReduceOp = ReduceOp.SUM,
    group: GroupLike = None,
    async_op: bool = False,
) -> Work | None:
    """Member i gets the reduction of everybody's `input_list[i]`."""
    return _run(_native.reduce_scatter, group, async_op, output, input_list, op)


def reduce_scatter_tensor(
    output: Tensor,
    input: Tensor,
    op: ReduceOp = ReduceOp.SUM,
    group: GroupLike = None,
    async_op: bool = False,
) -> Work | None:
    """`reduce_scatter` for parts that are joined or stacked along the first dimension."""
    return _run(_native.reduce_scatter_tensor, group, async_op, output, input, op)


def all_gather(
    tensor_list: Sequence[Tensor], tensor: Tensor, group: GroupLike = None, async_op: bool = False
) -> Work | None:
    """`tensor_list[i]` gets member i's tensor. Their shapes may differ."""
    return _run(_native.all_gather, group, async_op, tensor_list, tensor)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: GroupLike = None, async_op: bool = False
) -> Work | None:
    """`all_gather` into parts that are joined or stacked along the first dimension."""
    return _run(_native.all_gather_into_tensor, group, async_op, output_tensor, input_tensor)


all_gather_single = all_gather_into_tensor
reduce_scatter_single = reduce_scatter_tensor


def gather(
    tensor: Tensor,
    gather_list: Sequence[Tensor] | None = None,
    dst: int | None = None,
    group: GroupLike = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """`all_gather` for `dst` alone, by default rank 0. The others give no list."""
    root = root_rank("dst", group, dst, group_dst)
    return _run(_native.gather, group, async_op, tensor, _or_empty(gather_list), root)


def scatter(
    tensor: Tensor,
    scatter_list: Sequence[Tensor] | None = None,
    src: int | None = None,
    group: GroupLike = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Member i's tensor gets `scatter_list[i]`, which only `src` gives, by default rank 0."""
    root = root_rank("src", group, src, group_src)
    return _run(_native.scatter, group, async_op, tensor, _or_empty(scatter_list), root)


def all_to_all(
    output_tensor_list: Sequence[Tensor],
    input_tensor_list: Sequence[Tensor],
    group: GroupLike = None,
    async_op: bool = False,
) -> Work | None:
    """Member i's input j goes to member j's output i."""
    return _run(_native.all_to_all, group, async_op, output_tensor_list, input_tensor_list)


def all_to_all_single(
    output: Tensor,
    input: Tensor,
    output_split_sizes: Sequence[int] | None = None,
    input_split_sizes: Sequence[int] | None = None,
    group: GroupLike = None,
    async_op: bool = False,
) -> Work | None:
    """`all_to_all` for runs of rows, which are equally long unless their lengths are given."""
    splits = _or_empty(output_split_sizes), _or_empty(input_split_sizes)
    return _run(_native.all_to_all_single, group, async_op, output, input, *splits)
