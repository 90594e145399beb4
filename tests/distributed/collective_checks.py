"""Values of the collectives, against NumPy. Every rank can work out what the others hold."""

import collections
import functools
import os
import pickle
import threading
import warnings

import numpy as np

import rushlight as torch
from rank import raises
from rushlight import distributed as dist
from rushlight.distributed import ReduceOp
from rushlight.utils.data import DataLoader, DistributedSampler

RANK, SIZE = dist.get_rank(), dist.get_world_size()
RANKS, LAST = range(SIZE), SIZE - 1
INTEGERS = ["uint8", "int8", "int16", "int32", "int64", "uint16", "uint32", "uint64"]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
DTYPES = ["bool", *INTEGERS, *FLOATS, "complex64", "complex128"]
REDUCTIONS = {
    ReduceOp.SUM: (np.add, DTYPES),
    ReduceOp.PRODUCT: (np.multiply, DTYPES),
    ReduceOp.MIN: (np.minimum, DTYPES[:-2]),
    ReduceOp.MAX: (np.maximum, DTYPES[:-2]),
    ReduceOp.BAND: (np.bitwise_and, ["bool", *INTEGERS]),
    ReduceOp.BOR: (np.bitwise_or, ["bool", *INTEGERS]),
    ReduceOp.BXOR: (np.bitwise_xor, ["bool", *INTEGERS]),
}


def values(seed, shape, dtype="float32"):
    """Integers over their whole range, and other numbers that add and multiply exactly."""
    random = np.random.default_rng(seed)
    if dtype in INTEGERS:
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype)
    real, imaginary = random.integers(-3, 4, (2, *shape))
    if dtype.startswith("complex"):
        return np.array(real + 1j * imaginary, dtype)
    return np.array(real > 0 if dtype == "bool" else real, dtype.replace("bfloat16", "float32"))


def tensor(array, device, dtype=None):
    return torch.from_numpy(np.array(array)).to(dtype and getattr(torch, dtype)).to(device)


def expect(actual, expected):
    host = actual.detach().cpu().resolve_conj()
    host = host.float() if host.dtype == torch.bfloat16 else host
    np.testing.assert_array_equal(host.numpy(), np.asarray(expected), strict=True)


def held_by(device, dtypes):
    return [name for name in dtypes if torch.supports_dtype(device, getattr(torch, name))]


def check_every_reduction_in_every_dtype(device):
    for op, (function, dtypes) in REDUCTIONS.items():
        for dtype in held_by(device, dtypes):
            own = tensor(values(RANK, (5, 7), dtype), device, dtype)
            dist.all_reduce(own, op)
            expect(own, functools.reduce(function, [values(r, (5, 7), dtype) for r in RANKS]))


def check_means_and_extremes(device):
    for dtype in held_by(device, [*FLOATS, "complex64"]):
        # The sum would overflow float16.
        own = tensor([[49152.0, 0][place] + place * 2.0 * RANK for place in (0, 1)], device, dtype)
        dist.all_reduce(own, ReduceOp.AVG)
        expect(own.cpu().to(torch.complex128), [49152 + 0j, LAST])
    for op in (ReduceOp.MIN, ReduceOp.MAX):
        own = tensor([np.nan if RANK == LAST else 1.0], device, "float32")
        dist.all_reduce(own, op)
        assert own.cpu().isnan().item()


def check_shapes_from_empty_to_several_messages(device):
    for shape in [(), (0,), (3, 0), (1,), (4097,), (100, 123), (SIZE * 2**20 + 7,)]:
        everybody = [np.arange(np.prod(shape), dtype="int32").reshape(shape) + r for r in RANKS]
        reduced, summed, copied = (tensor(everybody[RANK], device) for _ in range(3))
        dist.all_reduce(reduced)
        dist.reduce(summed, LAST)
        dist.broadcast(copied, LAST)
        expect(reduced, sum(everybody[1:], everybody[0]))
        expect(summed, sum(everybody[1:], everybody[0]) if RANK == LAST else everybody[RANK])
        expect(copied, everybody[LAST])


def check_all_get_the_same_bits(device):
    own = tensor(np.random.default_rng(RANK).normal(size=20_000), device, "float32")
    dist.all_reduce(own)
    dist.all_gather_into_tensor(copies := own.new_empty(SIZE, len(own)), own)
    expect(copies, np.tile(own.cpu().numpy(), (SIZE, 1)))


def check_gathering_and_scattering(device):
    for dtype in held_by(device, DTYPES):
        # Rank i has `table[i][j]` for rank j.
        table = values(0, (SIZE, SIZE, 4), dtype)
        row = [tensor(part, device, dtype) for part in table[RANK]]
        whole = tensor(table[RANK], device, dtype)
        parts, one, joined = [x.clone() for x in row], row[0].clone(), whole.clone()

        dist.all_gather(parts, row[0])
        dist.all_gather_into_tensor(joined, row[0])
        expect(torch.stack([part.cpu() for part in parts]), table[:, 0])
        expect(joined, table[:, 0])
        dist.gather(row[LAST], parts if RANK == LAST else None, LAST)
        expect(parts[0], table[0, LAST if RANK == LAST else 0])
        dist.scatter(one, row if RANK == LAST else None, LAST)
        expect(one, table[LAST, RANK])
        dist.all_to_all(parts, row)
        dist.all_to_all_single(joined, whole)
        expect(torch.stack([part.cpu() for part in parts]), table[:, RANK])
        expect(joined, table[:, RANK])
        dist.reduce_scatter(one, row)
        expect(one, functools.reduce(np.add, table[:, RANK]))
        dist.reduce_scatter_tensor(one := row[0].clone(), whole)
        expect(one, functools.reduce(np.add, table[:, RANK]))


def check_parts_of_different_sizes(device):
    parts = [torch.empty(r, 2, device=device) for r in RANKS]
    dist.all_gather(parts, tensor(values(RANK, (RANK, 2)), device))
    for r in RANKS:
        expect(parts[r], values(r, (r, 2)))
    # Rank i sends j rows of the number i to rank j.
    sent = tensor(np.full((sum(RANKS), 3), RANK), device)
    received = sent.new_empty(SIZE * RANK, 3)
    dist.all_to_all_single(received, sent, [RANK] * SIZE, [*RANKS])
    expect(received, np.repeat(np.arange(SIZE), 3 * RANK).reshape(-1, 3))


def check_views_and_overlaps(device):
    everybody = [values(r, (4, 6), "complex64") for r in RANKS]
    base, expected = tensor(everybody[RANK], device), everybody[RANK].copy()
    dist.all_reduce(base.mH[::2] if RANK % 2 == 0 else base.mT[::2].conj_physical())
    if RANK % 2 == 0:
        expected[:, ::2] = sum(everybody)[:, ::2]
    expect(base, expected)

    columns = torch.zeros(3, SIZE, device=device)
    dist.all_gather(columns.unbind(1), tensor([1.0 + RANK], device, "float32").expand(3))
    expect(columns, np.tile(np.arange(1, SIZE + 1, dtype="float32"), (3, 1)))

    table = values(1, (SIZE, SIZE, 9000))
    whole = tensor(table[RANK], device)
    dist.all_to_all_single(whole, whole)
    expect(whole, table[:, RANK])
    dist.all_gather_into_tensor(whole, whole[RANK])
    expect(whole, table[[*RANKS], [*RANKS]])
    dist.reduce_scatter_tensor(whole[0], whole)
    expect(whole[0], SIZE * table[RANK, RANK])


def check_autograd_notices_the_write():
    leaf = torch.ones(2, requires_grad=True)
    dist.all_reduce(leaf)
    expect(leaf, np.full(2, SIZE, "float32"))
    dist.all_reduce(saved := leaf.exp())
    with raises(RuntimeError, "in.?place"):
        saved.sum().backward()


def check_calls_that_are_not_waited_for(device):
    own = tensor([1, 2], device)
    works = [dist.all_reduce(own, async_op=True) for _ in range(3)]
    dist.all_reduce(tensor([0], device), async_op=True)
    assert works[-1].wait()
    expect(own, np.array([1, 2]) * SIZE**3)
    dist.all_reduce(own, async_op=True)
    assert dist.barrier() is None
    expect(own, np.array([1, 2]) * SIZE**4)
    assert all(work.is_completed() for work in works)


def check_the_order_of_streams(device):
    with torch.Stream(device):
        own = torch.ones(1 << 20, device=device)
        for _ in range(10):
            own += 1
        work = dist.all_reduce(own, async_op=True)
    work.wait()
    expect(own + 1, np.full(1 << 20, 11 * SIZE + 1, "float32"))


def check_messages(device):
    after, before = (RANK + 1) % SIZE, (RANK - 1) % SIZE
    sent = [tensor(values([RANK, i], (3, 2)), device) for i in range(3)]
    received = [torch.zeros(2, 3, device=device).mT for _ in sent]
    tags = 7, -(2**40), 7
    sends = [dist.P2POp(dist.isend, sent[i], after, tag=tags[i]) for i in (0, 1, 2)]
    receives = [dist.P2POp(dist.irecv, received[i], before, tag=tags[i]) for i in (1, 0, 2)]
    for work in dist.batch_isend_irecv(sends + receives):
        work.wait()
    for i in range(3):
        expect(received[i], values([before, i], (3, 2)))

    own = tensor([RANK], device)
    if RANK == 0:
        pairs = [(dist.recv(own), own.item()) for _ in range(LAST)]
        assert sorted(pairs) == [(r, r) for r in range(1, SIZE)]
    else:
        dist.send(own[0], 0)
    with raises(ValueError, "only this rank"):
        dist.recv(own, group=dist.new_group([RANK], use_local_synchronization=True))


def check_groups(device):
    members = sorted({0, LAST}, reverse=True)
    ends = dist.new_group(members, sort_ranks=False)
    own = tensor([RANK], device)
    dist.broadcast(own, group_src=0, group=ends)
    dist.all_reduce(own, group=ends)
    if RANK in members:
        assert dist.get_rank(ends) == dist.get_group_rank(ends, RANK) == members.index(RANK)
        assert dist.get_process_group_ranks(ends) == members
        expect(own, [LAST * len(members)])
    else:
        assert ends == dist.GroupMember.NON_GROUP_MEMBER
        assert dist.get_rank(ends) == dist.get_world_size(ends) == -1
        expect(own, [RANK])
    dist.destroy_process_group(ends)
    alone = dist.new_group([RANK], use_local_synchronization=True)
    dist.all_reduce(own := tensor([RANK], device), group=alone)
    expect(own, [RANK])


def check_threads_with_a_group_each():
    groups, totals = [dist.new_group() for _ in range(3)], torch.zeros(3)

    def count(i):
        for _ in range(10):
            dist.all_reduce(own := torch.tensor(i + 1.0), group=groups[i])
            totals[i] += own

    threads = [threading.Thread(target=count, args=[i]) for i in range(3)]
    for step in (threading.Thread.start, threading.Thread.join):
        for thread in threads:
            step(thread)
    assert totals.tolist() == [10 * SIZE, 20 * SIZE, 30 * SIZE]


def check_a_replay_that_waits_lets_other_threads_run():
    """Each rank's main thread waits in a group that only the next rank's other thread joins."""
    groups = [dist.new_group() for _ in range(2)]

    def total(x, group):
        dist.all_reduce(x := x + 1, group=group)
        return x

    mine, other = groups if RANK % 2 else groups[::-1]
    replayed = torch.compile(lambda x: total(x, mine), fullgraph=True)
    for _ in range(3):
        (thread := threading.Timer(0.02, total, [torch.ones(1), other])).start()
        assert replayed(torch.ones(1)).item() == 2 * SIZE
        thread.join()
    assert torch.compiler.stats(replayed).replays == 2


def check_another_thread_may_replace_the_tensor():
    own, is_over = torch.ones(1 << 12), threading.Event()

    def replace():
        while not is_over.wait(0.0005):
            own.set_(torch.ones(1 << 12))

    (thread := threading.Thread(target=replace)).start()
    try:
        for _ in range(50):
            dist.all_reduce(own, ReduceOp.MAX)
            expect(own.clone(), np.ones(1 << 12, "float32"))
    finally:
        is_over.set()
        thread.join()


def check_objects():
    def of(rank):
        return {"rank": rank, "text": "x" * 100 * rank}

    for options in ({}, {"weights_only": True}):
        dist.all_gather_object(found := [None] * SIZE, of(RANK), **options)
        assert found == [*map(of, RANKS)]
    dist.gather_object(of(RANK), found := [None] * SIZE if RANK == LAST else None, LAST)
    assert found == ([*map(of, RANKS)] if RANK == LAST else None)
    dist.broadcast_object_list(found := [RANK, torch.tensor([RANK])], LAST)
    assert (found[0], found[1].tolist()) == (LAST, [LAST])
    dist.scatter_object_list(found := [None], [*map(of, RANKS)] if RANK == 0 else None)
    assert found == [of(RANK)]
    if RANK == 1:
        dist.send_object_list([of(1), None], 0)
    elif RANK == 0 and SIZE > 1:
        assert dist.recv_object_list(found := [0, 0]) == 1
        assert found == [of(1), None]
    with raises(pickle.UnpicklingError, "UserList"):
        dist.all_gather_object([None] * SIZE, collections.UserList(), weights_only=True)


def check_compiled_functions_repeat_their_collectives(device):
    def centred(x):
        total = (x * 2).sum()
        dist.all_reduce(total)
        # Nothing uses this one's result, but the other ranks need the call.
        dist.broadcast(x + 1, 0)
        return x - total

    def started(x):
        dist.all_reduce(x, async_op=True).wait()

    # Ranks need not agree on what is compiled.
    replayed = torch.compile(centred, fullgraph=True) if RANK == 0 else centred
    eager = torch.compile(started)
    for step in range(5):
        own = torch.full((2,), float(step + RANK), device=device)
        total = 4 * sum(step + r for r in RANKS)
        expect(replayed(own), np.full(2, step + RANK - total, "float32"))
        with warnings.catch_warnings(action="ignore"):
            eager(own)
        expect(own, np.full(2, total / 4, "float32"))
    assert RANK != 0 or torch.compiler.stats(replayed).replays == 4
    assert torch.compiler.stats(eager).replays == 0


class Ranked(torch.utils.data.Dataset):
    def __len__(self):
        return 4 * SIZE

    def __getitem__(self, position):
        with raises(RuntimeError, "fork of a rank"):
            dist.barrier()
        return position, dist.get_rank()


def check_loaders_fork_their_workers():
    sampler = DistributedSampler(Ranked())
    loader = DataLoader(Ranked(), 4, sampler=sampler, num_workers=1, multiprocessing_context="fork")
    with warnings.catch_warnings(action="ignore"):
        [(positions, ranks)] = loader
    assert ranks.tolist() == [RANK] * 4
    dist.all_gather_into_tensor(everybody := positions.new_empty(4 * SIZE), positions)
    assert sorted(everybody.tolist()) == [*range(4 * SIZE)]


def check_the_environment():
    names = "RANK", "LOCAL_RANK", "WORLD_SIZE", "LOCAL_WORLD_SIZE"
    assert [int(os.environ[name]) for name in names] == [RANK, RANK, SIZE, SIZE]
    assert dist.is_backend_available(f"cpu:{dist.get_default_backend_for_device('cpu')}")
    assert dist.get_default_backend_for_device("cuda:0") == "nccl"
    assert not dist.is_backend_available("cpu:gloo,xpu:xccl")
    if "OMP_NUM_THREADS" not in os.environ:
        assert torch.get_num_threads() <= max(1, len(os.sched_getaffinity(0)) // SIZE)


def check_nccl_serves_ranks_with_a_gpu_each(device):
    before = dist._native.nccl_call_count()
    dist.all_reduce(torch.ones(1, device=device))
    dist.all_reduce(torch.ones(1, device=device), group=dist.new_group(backend="gloo"))
    is_due = device.type == "cuda" and (
        torch.cuda.device_count() >= SIZE or "NCCL_HOSTID" in os.environ
    )
    assert dist._native.nccl_call_count() - before == (is_due and dist.is_nccl_available())


def check_starting_again():
    old = dist.new_group()
    dist.destroy_process_group()
    assert not dist.is_initialized()
    with raises(ValueError, "has not been initialized"):
        dist.barrier()
    with raises(ValueError, "mpirun"):
        dist.init_process_group(world_size=SIZE + 1)
    dist.init_process_group("cpu:gloo,cuda:NCCL", "env://", world_size=SIZE, rank=RANK)
    with raises(ValueError, "destroyed"):
        dist.barrier(old)
    with raises(ValueError, "exists already"):
        dist.init_process_group()
    dist.destroy_process_group()
    dist.init_process_group()
    dist.all_reduce(own := torch.ones(1), group=dist.group.WORLD)
    assert (own.item(), dist.get_backend()) == (SIZE, "mpi")
