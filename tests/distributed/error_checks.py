"""Bad arguments, and ranks that disagree or do not come. There are at least three ranks."""

import os
import signal
import threading
from datetime import timedelta

import numpy as np

import rushlight as torch
from rank import raises
from rushlight import distributed as dist
from rushlight import nn
from rushlight.distributed import ReduceOp

RANK, SIZE = dist.get_rank(), dist.get_world_size()
IS_ODD_ONE = RANK == 1
BRIEFLY = timedelta(milliseconds=50)


def check_bad_arguments():
    x, lists = torch.ones(2), [torch.ones(2) for _ in range(SIZE)]
    fixed = torch.from_numpy(np.broadcast_to(np.ones(2), 2))
    for kind, pattern, call in [
        (ValueError, "broadcast: src is 9", lambda: dist.broadcast(x, 9)),
        (ValueError, "just one of them", lambda: dist.broadcast(x)),
        (ValueError, "expected another", lambda: dist.send(x, RANK)),
        (ValueError, "has 1 elements", lambda: dist.all_gather([x], x)),
        (ValueError, "expected none", lambda: dist.gather(x, lists, (RANK + 1) % SIZE)),
        (ValueError, "none twice", lambda: dist.new_group([0, 0])),
        (ValueError, "a rank is -1", lambda: dist.new_group([-1])),
        (ValueError, "'ucc'", lambda: dist.new_group(backend="ucc")),
        (ValueError, "positive", lambda: dist.barrier(timeout=-BRIEFLY)),
        (TypeError, "timedelta", lambda: dist.barrier(timeout=3)),
        (TypeError, "ProcessGroup", lambda: dist.barrier("world")),
        (TypeError, r"all_reduce\(tensor: Tensor,", lambda: dist.all_reduce(None)),
        (TypeError, "all_reduce", lambda: dist.all_reduce(x, None)),
        (TypeError, "all_gather", lambda: dist.all_gather([None] * SIZE, x)),
        (RuntimeError, "ReduceOp.AVG", lambda: dist.all_reduce(x.int(), ReduceOp.AVG)),
        (RuntimeError, "ReduceOp.BOR", lambda: dist.all_reduce(x, ReduceOp.BOR)),
        (RuntimeError, "a real dtype", lambda: dist.all_reduce(x * 1j, ReduceOp.MAX)),
        (RuntimeError, "meta", lambda: dist.all_reduce(x.to("meta"))),
        (RuntimeError, "strided", lambda: dist.all_reduce(x.to_sparse())),
        (RuntimeError, "read-only", lambda: dist.all_reduce(fixed)),
        (RuntimeError, "overlap", lambda: dist.all_reduce(x.expand(2, 2))),
        (RuntimeError, "share memory", lambda: dist.all_gather([x] * SIZE, lists[0])),
        (RuntimeError, "as many elements", lambda: dist.all_gather_into_tensor(x, x)),
        (RuntimeError, "like the other", lambda: dist.reduce_scatter_tensor(x, x.int())),
        (RuntimeError, "multiple of", lambda: dist.all_to_all_single(x, x)),
        (RuntimeError, "all_to_all_single", lambda: dist.all_to_all_single(x, x, [3] * SIZE)),
    ]:
        with raises(kind, pattern):
            call()


def check_ranks_that_disagree(device):
    def ones(usual, odd=None, **options):
        return torch.ones(odd if IS_ODD_ONE and odd else usual, device=device, **options)

    def lists():
        return [ones(2) for _ in range(SIZE)]

    dtype = torch.int32 if IS_ODD_ONE else torch.float32
    op = ReduceOp.MAX if IS_ODD_ONE else ReduceOp.SUM
    layer = nn.Linear(*((2, 3) if IS_ODD_ONE else (3, 2)), bias=False)
    for pattern, call in [
        (r"float32 \[2\].*float32 \[3\]", lambda: dist.all_reduce(ones(2, 3))),
        (r"\[2, 3\].*\[3, 2\]", lambda: dist.all_reduce(ones((2, 3), (3, 2)))),
        ("float32.*int32", lambda: dist.broadcast(ones(2, dtype=dtype), 0)),
        ("SUM.*MAX", lambda: dist.all_reduce(ones(2), op)),
        ("from 0.*from 1", lambda: dist.broadcast(ones(2), int(IS_ODD_ONE))),
        ("all_reduce.*barrier", lambda: dist.barrier() if IS_ODD_ONE else dist.all_reduce(ones(2))),
        (r"\[3\] to 0", lambda: dist.all_gather(lists(), ones(2, 3))),
        (r"\[3\] from 0", lambda: dist.scatter(ones(2, 3), None if RANK else lists())),
        (r"\[3\] from 0", lambda: dist.reduce_scatter(ones(2, 3), lists())),
        (r"of \[0\].*of \[1\]", lambda: dist.new_group([int(IS_ODD_ONE)])),
        (r"\[2, 3\].*\[3, 2\]", lambda: nn.parallel.DistributedDataParallel(layer)),
    ]:
        with raises(RuntimeError, f"calls differ.*{pattern}"):
            call()
    if RANK < 2:
        with raises(RuntimeError, "calls differ"):
            dist.recv(ones(3), 0) if IS_ODD_ONE else dist.send(ones(2), 1)
    dist.all_reduce(own := ones(1))
    assert own.item() == SIZE


def check_a_timeout_ends_its_group_alone():
    group = dist.new_group(timeout=BRIEFLY)
    if RANK == 0:
        with raises(RuntimeError, "all_reduce: timed out after 50 ms, waiting for ranks 1, 2"):
            dist.all_reduce(torch.ones(1), group=group)
    dist.barrier()
    with raises(RuntimeError, "the group has failed.*timed out"):
        dist.all_reduce(torch.ones(1), group=group)


def check_a_call_outlives_impatience_and_interrupts():
    own = torch.ones(1)
    if RANK == 0:
        work = dist.all_reduce(own, async_op=True)
        with raises(RuntimeError, "timed out"):
            work.wait(BRIEFLY)
        with raises(KeyboardInterrupt, ""):
            threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
            work.wait()
        with raises(RuntimeError, "still using its storage"):
            own.resize_(1 << 20)
        assert not work.is_completed()
        for rank in range(1, SIZE):
            dist.send(torch.ones(1), rank)
        work.wait()
    else:
        dist.recv(own, 0)
        dist.all_reduce(own)
    assert own.resize_(1 << 20)[0] == SIZE


def check_a_rank_that_leaves_a_group():
    group = dist.new_group()
    if IS_ODD_ONE:
        work = dist.irecv(torch.ones(1), group=group, tag=1)
        dist.destroy_process_group(group)
        with raises(RuntimeError, "this rank left"):
            work.wait()
        return
    for call in (dist.send, dist.recv, dist.broadcast):
        with raises(RuntimeError, "rank 1 exited or left"):
            call(torch.ones(1), 1, group)
