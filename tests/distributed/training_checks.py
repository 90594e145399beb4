"""Training on the ranks' shares of a batch, against one process on the whole of it."""

import copy
import threading
import warnings

import rushlight as torch
from rank import raises
from rushlight import distributed as dist
from rushlight import nn
from rushlight.nn.parallel import DistributedDataParallel
from rushlight.testing import assert_close
from rushlight.utils.checkpoint import checkpoint

RANK, SIZE = dist.get_rank(), dist.get_world_size()
# So small that each bucket has one or two parameters.
TINY = {"bucket_cap_mb": 100 / 2**20}


def pair(make, device="cpu", **options):
    """A model as rank 0 draws it, and the wrapper of one that each rank draws for itself."""
    torch.manual_seed(0)
    whole = make().to(device)
    torch.manual_seed(RANK)
    return whole, DistributedDataParallel(make().to(device), **options)


def batch(seed, device="cpu"):
    """The whole, and this rank's share."""
    whole = torch.randn(4 * SIZE, 5, generator=torch.Generator().manual_seed(seed)).to(device)
    return whole, whole.chunk(SIZE)[RANK]


def loss_of(model, x):
    return (model(x) - x.sin()).square().mean()


def expect_same_gradients(whole, wrapped):
    for one, other in zip(whole.parameters(), wrapped.parameters(), strict=True):
        assert (one.grad is None) == (other.grad is None)
        if one.grad is not None:
            assert one.grad.layout == other.grad.layout
            assert_close(other.grad.to_dense(), one.grad.to_dense())


def train_both(whole, wrapped, device="cpu", steps=5):
    optimizers = [torch.optim.SGD(m.parameters(), 0.1, momentum=0.9) for m in (whole, wrapped)]
    for step in range(steps):
        for model, optimizer, x in zip(
            (whole, wrapped), optimizers, batch(step, device), strict=True
        ):
            optimizer.zero_grad(set_to_none=step % 2 == 0)
            loss_of(model, x).backward()
            optimizer.step()
    assert_close([*wrapped.state_dict().values()], [*whole.state_dict().values()])
    for parameter in wrapped.parameters():
        dist.broadcast(first := parameter.detach().clone(), 0)
        assert torch.equal(first.cpu(), parameter.cpu())


def tied():
    model = nn.Sequential(nn.Linear(5, 5), nn.Tanh(), nn.Linear(5, 5), nn.Tanh(), nn.Linear(5, 5))
    model[4].weight = model[0].weight
    return model


def check_training(device):
    for options in ({}, TINY, {"find_unused_parameters": True}):
        whole, wrapped = pair(tied, device, **options)
        train_both(whole, wrapped, device)
    assert [*wrapped.state_dict()] == [f"module.{key}" for key in whole.state_dict()]


def check_accumulation():
    whole, wrapped = pair(tied, **TINY)
    for step in range(3):
        loss_of(whole, batch(step)[0]).backward()
    alone = copy.deepcopy(wrapped.module)
    with wrapped.no_sync():
        for step in range(2):
            loss_of(wrapped, batch(step)[1]).backward()
            loss_of(alone, batch(step)[1]).backward()
    expect_same_gradients(alone, wrapped)
    loss_of(wrapped, batch(2)[1]).backward()
    expect_same_gradients(whole, wrapped)


def check_every_backward_pass_averages():
    whole, wrapped = pair(tied, **TINY)
    for model, x in zip((whole, wrapped), batch(0), strict=True):
        first, second = loss_of(model, x), loss_of(model, 2 * x)
        first.backward(retain_graph=True)
        second.backward()
        first.backward(inputs=[*model.parameters()][:2])
        x = x.clone().requires_grad_()
        (slope,) = torch.autograd.grad(model(x).sum(), x, create_graph=True)
        slope.square().mean().backward()
    expect_same_gradients(whole, wrapped)


class Branches(nn.Module):
    def __init__(self):
        super().__init__()
        self.heads = nn.ModuleList(nn.Linear(5, 5) for _ in range(3))

    def forward(self, x, head):
        return {"loss": loss_of(self.heads[head], x)}


def check_unused_parameters():
    for finds in (False, True):
        whole, wrapped = pair(Branches, find_unused_parameters=finds, **TINY)
        for rank, x in enumerate(batch(0)[0].chunk(SIZE)):
            (whole(x, rank % 2)["loss"] / SIZE).backward()
        wrapped(batch(0)[1], head=RANK % 2)["loss"].backward()
        expect_same_gradients(whole, wrapped)
        assert wrapped.module.heads[2].weight.grad is None


def check_a_rank_that_uses_no_parameter():
    class Optional(nn.Linear):
        def forward(self, x, applies):
            return super().forward(x) if applies else 2 * x

    whole, wrapped = pair(lambda: Optional(5, 5), find_unused_parameters=True)
    (whole(batch(0)[0][:4], True).sum() / SIZE).backward()
    wrapped(batch(0)[1].clone().requires_grad_(), RANK == 0).sum().backward()
    expect_same_gradients(whole, wrapped)


def check_a_move_after_wrapping(device):
    whole, wrapped = pair(lambda: tied().double())
    train_both(whole.float().to(device), wrapped.float().to(device), device, steps=2)


def check_one_backward_pass_at_a_time():
    whole, wrapped = pair(tied, **TINY)
    refusals = []

    def interfere():
        with raises(RuntimeError, "another thread is in a backward pass"):
            wrapped.module[2].bias.backward(torch.zeros(5))
        refusals.append(True)

    def midway(gradient):
        (thread := threading.Thread(target=interfere)).start()
        thread.join()

    wrapped.module[0].bias.register_hook(midway)
    for model, x in zip((whole, wrapped), batch(0), strict=True):
        loss_of(model, x).backward()
    assert refusals == [True]
    expect_same_gradients(whole, wrapped)


class Recomputed(nn.Linear):
    """Its parameters get a gradient in each of two nested backward passes."""

    def forward(self, x):
        x = x.detach().requires_grad_()
        for _ in range(2):
            x = checkpoint(super().forward, x.tanh(), use_reentrant=True)
        return x


class Mixed(nn.Module):
    """Sparse gradients, several dtypes, a transposed parameter and an empty one."""

    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(8, 5, sparse=True)
        self.complex = nn.Parameter(torch.randn(5, 5, dtype=torch.complex64).mT)
        self.wide = nn.Parameter(torch.randn((), dtype=torch.float64))
        self.empty = nn.Parameter(torch.randn(0, 2))

    def forward(self, x):
        rows = self.table(x[:, 0].abs().mul(4).long().clamp(max=7))
        return (rows.to(torch.complex64) @ self.complex).abs() * self.empty.sum().add(1) + (
            self.wide.sin().float()
        )


def check_unusual_parameters():
    for make in (lambda: Recomputed(5, 5), Mixed):
        whole, wrapped = pair(make, **TINY)
        for step in range(3):
            for model, x in zip((whole, wrapped), batch(step), strict=True):
                model.zero_grad()
                loss_of(model, x).backward()
            for one, other in zip(whole.parameters(), wrapped.parameters(), strict=True):
                assert one.grad.layout == other.grad.layout
                assert_close(other.grad.to_dense(), one.grad.to_dense(), rtol=1e-5, atol=1e-5)


def check_thawing_failing_and_copying():
    def partly_frozen():
        model = tied()
        model[2].requires_grad_(False)
        return model

    def refuse(gradient):
        raise ArithmeticError("on purpose")

    whole, wrapped = pair(partly_frozen, **TINY)
    train_both(whole, wrapped, steps=1)
    (x := batch(0)[1].clone().requires_grad_()).register_hook(refuse)
    with raises(ArithmeticError, "on purpose"):
        wrapped(x).sum().backward()
    train_both(whole.requires_grad_(), wrapped.requires_grad_(), steps=2)
    train_both(whole, copy.deepcopy(wrapped), steps=2)

    # Without its wrapper the module is on its own again.
    wrapped(x)
    module = wrapped.module
    del wrapped
    if RANK == 0:
        module(batch(0)[1]).sum().backward()


def check_buffers_come_from_the_first_rank():
    whole, wrapped = pair(lambda: nn.BatchNorm1d(5))
    first_share = batch(0)[0][:4]
    for model, x in ((whole, first_share), (wrapped, batch(0)[1])):
        (model(x) + model(2 * x)).sum().backward()
    with torch.no_grad():
        assert_close(wrapped.eval()(first_share), whole.eval()(first_share))
        # Further passes of evaluation are no collectives.
        if RANK == 0:
            wrapped(first_share)


def check_when_buffers_are_shared():
    for options, ignored, at_start, in_forward in [
        ({}, [], True, True),
        ({"forward_sync_buffers": False}, [], True, False),
        ({"broadcast_buffers": False}, [], False, False),
        ({"init_sync": False}, [], False, True),
        ({}, ["mark"], False, False),
    ]:
        module = nn.Linear(5, 5)
        module.register_buffer("mark", torch.tensor(RANK))
        DistributedDataParallel._set_params_and_buffers_to_ignore_for_model(module, ignored)
        wrapped = DistributedDataParallel(module, **options)
        assert module.mark == (0 if at_start else RANK)
        module.mark.fill_(RANK)
        wrapped(batch(0)[1])
        assert module.mark == (0 if in_forward else RANK)


def check_synchronized_batch_norm():
    def make():
        layers = nn.Linear(5, 6), nn.Unflatten(1, (3, 2)), nn.BatchNorm1d(3), nn.Flatten()
        return nn.Sequential(*layers, nn.Tanh(), nn.Linear(6, 5))

    whole, _ = pair(make)
    converted = nn.SyncBatchNorm.convert_sync_batchnorm(copy.deepcopy(whole))
    train_both(whole, DistributedDataParallel(converted, **TINY))


def check_compiled_training():
    whole, wrapped = pair(tied, **TINY)
    train_both(whole, compiled := torch.compile(wrapped, fullgraph=True))
    assert torch.compiler.stats(compiled).replays > 0

    whole, wrapped = pair(lambda: torch.compile(tied()))
    train_both(whole, wrapped)

    whole, wrapped = pair(tied)
    step = torch.compile(lambda x: loss_of(wrapped, x).backward())
    for seed in range(4):
        loss_of(whole, batch(seed)[0]).backward()
        with warnings.catch_warnings(action="ignore"):
            step(batch(seed)[1])
    expect_same_gradients(whole, wrapped)
