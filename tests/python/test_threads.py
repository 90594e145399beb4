"""What one thread does to a tensor never pulls it from under another; see docs/reliability.md."""

import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rushlight as torch
from support import cpu_threads, to_numpy

#: Enough for another thread to get to work during a call.
COUNT = 100_000


@pytest.fixture(autouse=True)
def frequent_switches():
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-5)
    yield
    sys.setswitchinterval(interval)


def together(*functions):
    """Calls each in a thread of its own, and gives their results."""
    start = threading.Barrier(len(functions))
    with ThreadPoolExecutor(len(functions)) as pool:
        futures = [pool.submit(lambda call: (start.wait(), call())[1], f) for f in functions]
        return [future.result() for future in futures]


def race(use, change, rounds=40):
    """Calls `change(step)` again and again while two threads each call `use()` `rounds` times."""
    finished = []

    def keep_using():
        try:
            for _ in range(rounds):
                use()
        finally:
            finished.append(True)

    def keep_changing():
        for step in range(sys.maxsize):
            change(step)
            # Whatever was freed is soon overwritten.
            torch.zeros(COUNT)
            if len(finished) == 2:
                return

    together(keep_using, keep_using, keep_changing)


def ones(step, device="cpu"):
    """Of ever another size and rank, beyond the rank that needs no allocation too."""
    return torch.ones([1] * (step % 9) + [COUNT + step % 5 * COUNT], device=device)


def regrow(x, step):
    x.data = ones(0, x.device)
    x.resize_(0)
    torch.add(ones(step, x.device), 0, out=x)


#: Each leaves a tensor that is all ones, or empty.
CHANGES = {
    "data": lambda x, step: setattr(x, "data", ones(step, x.device)),
    "set_": lambda x, step: x.set_(ones(step, x.device)),
    "out": regrow,
    "resize_": lambda x, step: x.resize_([1] * (step % 9) + [COUNT // (1 + step % 3)]),
    "unsqueeze_": lambda x, step: x.unsqueeze_(0) if x.dim() < 12 else x.squeeze_(),
}

USES = {
    "operator": lambda x: x * 1,
    "method": lambda x: x.abs(),
    "list": lambda x: torch.cat([x, x], -1),
    "index": lambda x: x[True],
    "conversion": lambda x: x.int(),
    "copy": torch.tensor,
    "view": lambda x: x[...].clone(),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_call_sees_a_tensor_as_it_was_before_or_after_a_change(change):
    x = ones(0)

    def use():
        for name, call in USES.items():
            assert call(x).eq(1).all(), name

    race(use, lambda step: CHANGES[change](x, step), rounds=15)


def test_the_same_holds_on_every_device(device):
    x = ones(0, device)

    def use():
        assert (to_numpy(x * 1) == 1).all()

    def change(step):
        CHANGES["out" if step % 2 else "data"](x, step % 2)
        getattr(torch, device).synchronize()

    race(use, change, rounds=4)


def test_a_storage_does_not_move_under_a_view():
    holder = [ones(0)]

    def grow(step):
        holder[0] = fresh = ones(0)
        torch.full([COUNT * 60], 1.0, out=fresh[COUNT:])

    def use():
        assert holder[0][: COUNT // 2].exp().log().sum().item() == pytest.approx(COUNT // 2)

    race(use, grow)


def test_values_do_not_change_between_the_passes_of_an_operator():
    mask = torch.zeros(COUNT * 5, dtype=torch.bool)
    keys = torch.zeros(COUNT, dtype=torch.int32)

    def use():
        assert len(mask.nonzero()) in (0, len(mask))
        assert len(keys.unique()) == 1

    race(use, lambda step: (mask.fill_(step % 2), keys.fill_(step * 77_777 % 2**31)))


def test_updates_in_place_all_count(device):
    total = torch.zeros(COUNT if device == "cpu" else 100, device=device)
    together(*[lambda: [total.add_(1) for _ in range(25)]] * 4)
    assert (to_numpy(total) == 100).all()


def test_two_threads_may_resize_each_others_inputs():
    first, second = ones(0), ones(1)
    together(
        lambda: [torch.cat([first[..., :COUNT]] * (1 + i % 3), -1, out=second) for i in range(60)],
        lambda: [torch.cat([second[..., :COUNT]] * (1 + i % 4), -1, out=first) for i in range(60)],
    )
    assert first.eq(1).all()
    assert second.eq(1).all()


def test_backward_passes_add_up_in_a_shared_leaf(device):
    weight = torch.ones(50, 100, device=device, requires_grad=True)
    transposed = weight.t()
    together(*[lambda: [(transposed * 2).sum().backward() for _ in range(10)]] * 4)
    assert (to_numpy(weight.grad) == 80).all()


def add_and_remove_hooks(leaf, step):
    node = (leaf * 1).grad_fn.next_functions[0][0]
    handles = [leaf.register_hook(lambda gradient: None) for _ in range(1 + step % 5)]
    handles += [
        leaf.register_post_accumulate_grad_hook(lambda _: None),
        node.register_prehook(list),
    ]
    for handle in handles:
        handle.remove()


def replace_memory_of_gradient(leaf, step):
    if (gradient := leaf.grad) is not None:
        gradient.data = torch.zeros(COUNT)


GRAPH_CHANGES = {
    "hooks": add_and_remove_hooks,
    "grad": lambda leaf, step: setattr(leaf, "grad", torch.zeros(COUNT) if step % 2 else None),
    "grad.data": replace_memory_of_gradient,
    "data": lambda leaf, step: setattr(leaf, "data", ones(0)),
    "requires_grad": lambda leaf, step: leaf.requires_grad_(step % 2 == 0),
}


@pytest.mark.parametrize("change", GRAPH_CHANGES)
def test_a_leaf_may_be_changed_during_backward_passes(change):
    leaf = ones(0).requires_grad_()

    def use():
        factor = torch.full([COUNT], 3.0, requires_grad=True)
        (leaf * factor).sum().backward()
        assert factor.grad.eq(1).all()

    race(use, lambda step: GRAPH_CHANGES[change](leaf, step))


def test_a_history_may_be_rewritten_while_it_is_read():
    leaf = ones(0).requires_grad_()
    shared = leaf + 0

    def change(step):
        shared[1:].add_(leaf[1:] * 0) if step % 4 else shared.detach_()

    def use():
        assert (shared[:COUNT] + leaf).grad_fn.name() == "AddBackward0"

    race(use, change, rounds=100)


def test_a_hook_may_wait_for_a_thread_that_changes_what_the_pass_uses():
    leaf = ones(0).requires_grad_()
    leaf.grad = torch.zeros(COUNT)
    leaf.register_hook(lambda _: together(lambda: setattr(leaf.grad, "data", ones(0)))[0])
    leaf.sum().backward()
    assert leaf.grad.eq(2).all()


def test_a_replay_keeps_the_memory_that_it_captured():
    weight = torch.ones(COUNT * 10)
    doubled = torch.compile(lambda x: (x * weight).exp().log() * 2)

    def use():
        torch.testing.assert_close(doubled(torch.ones(1)), torch.full([COUNT * 10], 2.0))

    def change(step):
        weight.data = torch.ones(COUNT * 10)
        torch.zeros(COUNT * 10)

    use()
    race(use, change, rounds=20)


def test_threads_draw_different_parts_of_one_sequence(device):
    def draws(generator, count):
        return [
            to_numpy(torch.rand(4096, generator=generator, device=device)) for _ in range(count)
        ]

    shared = torch.Generator(device).manual_seed(1)
    drawn = np.concatenate(together(*[lambda: draws(shared, 5)] * 4))
    alone = draws(torch.Generator(device).manual_seed(1), 20)
    assert sorted(map(bytes, drawn)) == sorted(map(bytes, alone))


def test_the_count_of_threads_may_change_during_work():
    matrix = np.random.default_rng(0).standard_normal((150, 150))
    a, values = torch.from_numpy(matrix), np.linalg.svd(matrix, compute_uv=False)

    def use():
        np.testing.assert_allclose(torch.linalg.svdvals(a), values, atol=1e-10)
        np.testing.assert_allclose(a @ a, matrix @ matrix, atol=1e-10)

    with cpu_threads(1):
        race(use, lambda step: torch.set_num_threads(1 + step % 3), rounds=4)
