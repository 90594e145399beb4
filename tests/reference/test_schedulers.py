"""Schedulers beside PyTorch's: their rates, their checkpoints and their signatures."""

import copy
import inspect
import sys

import pytest
import torch

import rushlight

pytestmark = pytest.mark.filterwarnings("ignore")

SCHEDULES = {
    "lambda": lambda s, o, **k: s.LambdaLR(o, [lambda e: 1 / (e + 1), lambda e: 0.9**e], **k),
    "multiplicative": lambda s, o, **k: s.MultiplicativeLR(o, lambda e: 1 - 0.01 * e, **k),
    "step": lambda s, o, **k: s.StepLR(o, 3, 0.5, **k),
    "multi_step": lambda s, o, **k: s.MultiStepLR(o, [0, 4, 4, 11], **k),
    "exponential": lambda s, o, **k: s.ExponentialLR(o, 0.9, **k),
    "constant": lambda s, o, **k: s.ConstantLR(o, 0.25, 12, **k),
    "linear": lambda s, o, **k: s.LinearLR(o, 0.1, 0.7, 12, **k),
    "linear_to_zero": lambda s, o, **k: s.LinearLR(o, 1.0, 0.0, 4, **k),
    "polynomial": lambda s, o, **k: s.PolynomialLR(o, 14, 2.0, **k),
    "cosine": lambda s, o, **k: s.CosineAnnealingLR(o, 5, 0.01, **k),
    "restarts": lambda s, o, **k: s.CosineAnnealingWarmRestarts(o, 3, 2, 0.01, **k),
    "even_restarts": lambda s, o, **k: s.CosineAnnealingWarmRestarts(o, 4, **k),
    "cyclic": lambda s, o, **k: s.CyclicLR(o, 0.1, [1, 2], 3, 5, "triangular2", **k),
    "cyclic_range": lambda s, o, **k: s.CyclicLR(o, 0.1, 1, 4, mode="exp_range", gamma=0.9, **k),
    "cyclic_own": lambda s, o, **k: s.CyclicLR(o, 0.1, 1, 2, scale_fn=lambda x: 1 / x, **k),
    "one_cycle": lambda s, o, **k: s.OneCycleLR(o, [1, 2], 25, **k),
    "three_phases": lambda s, o, **k: s.OneCycleLR(
        o, 1, epochs=5, steps_per_epoch=5, anneal_strategy="linear", three_phase=True, **k
    ),
}
COMBINED = {
    "sequential": lambda s, o: s.SequentialLR(
        o, [s.LinearLR(o, 0.1), s.CosineAnnealingLR(o, 9), s.ConstantLR(o, 0.1, 3)], [5, 13]
    ),
    "then_restarts": lambda s, o: s.SequentialLR(
        o, [s.ConstantLR(o), s.CosineAnnealingWarmRestarts(o, 4)], [3]
    ),
    "chained": lambda s, o: s.ChainedScheduler(
        [s.LinearLR(o), s.StepLR(o, 4), s.CosineAnnealingLR(o, 7), s.PolynomialLR(o, 30)]
    ),
    "nested": lambda s, o: s.ChainedScheduler(
        [s.SequentialLR(o, [s.ConstantLR(o), s.StepLR(o, 2)], [4]), s.ExponentialLR(o, 0.9)]
    ),
    "swa": lambda s, o: sys.modules[s.__name__.rpartition(".")[0]].swa_utils.SWALR(o, [0, 1], 12),
}


def optimizer_of(library, name="SGD", rate=0.5):
    groups = [{"params": [library.ones(1)], "lr": lr} for lr in (rate, 0.2)]
    return getattr(library.optim, name)(groups)


def options_of(optimizer):
    groups = optimizer.param_groups
    return [float(x) for g in groups for x in (g["lr"], g.get("betas", [g.get("momentum")])[0])]


def trace(optimizer, scheduler, steps):
    """`steps` has the arguments of each."""
    seen = options_of(optimizer)
    for arguments in steps:
        optimizer.step()
        scheduler.step(*arguments)
        seen += [*options_of(optimizer), *map(float, scheduler.get_last_lr())]
    return seen


def assert_same(run, tolerance=1e-12):
    assert run(rushlight) == pytest.approx(run(torch), rel=tolerance, abs=1e-15)


@pytest.mark.parametrize("kind", ["SGD", "Adam"])
@pytest.mark.parametrize("name", SCHEDULES | COMBINED)
def test_rates_and_checkpoints(name, kind):
    def run(first, second):
        optimizer = optimizer_of(first, kind)
        scheduler = make(first.optim.lr_scheduler, optimizer)
        seen = trace(optimizer, scheduler, [()] * 10)
        saved = copy.deepcopy([optimizer.state_dict(), scheduler.state_dict()])
        optimizer = optimizer_of(second, kind)
        scheduler = make(second.optim.lr_scheduler, optimizer)
        optimizer.load_state_dict(saved[0])
        scheduler.load_state_dict(saved[1])
        return seen + trace(optimizer, scheduler, [()] * 14)

    make = (SCHEDULES | COMBINED)[name]
    expected = pytest.approx(run(torch, torch), rel=1e-12, abs=1e-15)
    assert run(rushlight, torch) == expected
    assert run(torch, rushlight) == expected


@pytest.mark.parametrize("epoch", [2, 3, 4, 12])
@pytest.mark.parametrize("name", SCHEDULES)
def test_resuming_from_an_epoch(name, epoch):
    if (name, epoch) == ("restarts", 12):
        pytest.skip("PyTorch counts only one of the restarts that have passed")

    def run(library):
        schedulers, optimizer = library.optim.lr_scheduler, optimizer_of(library)
        trace(optimizer, SCHEDULES[name](schedulers, optimizer), [()] * epoch)
        scheduler = SCHEDULES[name](schedulers, optimizer, last_epoch=epoch - 1)
        return trace(optimizer, scheduler, [()] * 12)

    assert_same(run)


@pytest.mark.parametrize("name", SCHEDULES)
def test_jumps_with_a_tensor_for_a_rate(name):
    def run(library):
        rate = library.tensor(0.5, dtype=library.float64)
        optimizer = optimizer_of(library, rate=rate)
        scheduler = SCHEDULES[name](library.optim.lr_scheduler, optimizer)
        seen = trace(
            optimizer, scheduler, [(), (7,), (), (2,), (13.5 if "restarts" in name else 13,)]
        )
        assert optimizer.param_groups[0]["lr"] is rate
        return seen

    assert_same(run)


@pytest.mark.parametrize(
    "options",
    [
        {"patience": 1, "cooldown": 2, "min_lr": [0.01, 0]},
        {"patience": 0, "mode": "max", "threshold": 0.5, "eps": 1e-3},
        {"patience": 2, "threshold_mode": "abs", "threshold": 1.5, "factor": 0.5},
    ],
)
def test_plateaus(options):
    def run(library):
        optimizer = optimizer_of(library)
        scheduler = library.optim.lr_scheduler.ReduceLROnPlateau(optimizer, **options)
        metrics = [5, 4, 4, 6, 7, 3, 3, 9, float("nan"), 9, 2, 8, 20, 8, 8, 8]
        return trace(optimizer, scheduler, zip(metrics))

    assert_same(run)


@pytest.mark.parametrize("name", torch.optim.lr_scheduler.__all__)
def test_signatures(name):
    def described(library):
        signature = inspect.signature(getattr(library.optim.lr_scheduler, name))
        return [(p.name, p.kind, p.default) for p in signature.parameters.values()]

    assert described(rushlight) == described(torch)
