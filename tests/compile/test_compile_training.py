"""Backward passes, optimisers and schedulers, in and around compiled functions."""

import copy

import pytest
from compiling import NO_FALLBACK, eager_results, ramp, replayed, retraced

import rushlight as torch
from rushlight import nn, optim
from rushlight.compiler import CompileWarning, stats
from rushlight.nn import functional as F
from rushlight.optim import lr_scheduler
from rushlight.testing import assert_close

pytestmark = NO_FALLBACK

STEPS = 7


class SignDescent(optim.Optimizer):
    """As users write them: with a count in Python, and a value read."""

    def __init__(self, params, lr):
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self):
        for group in self.param_groups:
            for param in group["params"]:
                state = self.state[param]
                state["step"] = state.get("step", 0) + 1
                size = 1 + param.grad.norm().item()
                param.sub_(param.grad, alpha=group["lr"] / state["step"] / size)


class Rebinding(SignDescent):
    def step(self):
        for group in self.param_groups:
            for param in group["params"]:
                param.data = param.data - group["lr"] * param.grad


class Run:
    """A small training run, the same each time."""

    def __init__(self, device, optimizer=optim.AdamW, scheduler=None):
        torch.manual_seed(0)
        layers = nn.Linear(4, 8), nn.BatchNorm1d(8, eps=0.1), nn.GELU(), nn.Dropout(0.2)
        self.model = nn.Sequential(*layers, nn.Linear(8, 3)).to(device)
        self.model[0].bias = None
        self.optimizer = optimizer(self.model.parameters(), lr=0.05)
        self.scheduler = scheduler and scheduler(self.optimizer)
        self.device = device

    def batch(self):
        return torch.randn(6, 4, device=self.device), torch.randint(3, (6,), device=self.device)

    def loss(self, x, y):
        return F.cross_entropy(self.model(x), y)

    def step(self, x, y):
        self.optimizer.zero_grad()
        loss = self.loss(x, y)
        loss.backward()
        nn.utils.clip_grad_norm_(self.model.parameters(), 0.5)
        self.optimizer.step()
        return loss.detach()

    def scheduled_step(self, x, y):
        loss = self.step(x, y)
        self.schedule(loss)
        return loss

    def schedule(self, loss):
        is_adaptive = isinstance(self.scheduler, lr_scheduler.ReduceLROnPlateau)
        self.scheduler.step(*[loss] * is_adaptive)

    def outcome(self):
        rates = [float(group["lr"]) for group in self.optimizer.param_groups]
        grads = [param.grad for param in self.model.parameters()]
        return self.model.state_dict(), self.optimizer.state_dict()["state"], rates, grads


def assert_trains_alike(make, step, after=lambda run, loss: None, traces=2):
    """`step(run, x, y)` is compiled, and `after` is not."""

    def train(function):
        run, losses = make(), []
        for _ in range(STEPS):
            losses.append(function(run, *run.batch()))
            after(run, losses[-1])
        return losses, run.outcome()

    compiled = torch.compile(step)
    assert_close(train(compiled), train(step), rtol=1e-4, atol=1e-5)
    assert stats(compiled).replays >= STEPS - traces


OPTIMIZERS = {
    "SGD": lambda params, lr: optim.SGD(params, lr, momentum=0.9, dampening=0.1),
    "Adam": optim.Adam,
    "tensor lr": lambda params, lr: optim.AdamW(params, torch.tensor(lr)),
    "RMSprop": optim.RMSprop,
    "own": SignDescent,
}


@pytest.mark.parametrize("optimizer", OPTIMIZERS.values(), ids=OPTIMIZERS)
def test_a_whole_step_follows_a_scheduler_outside(optimizer, device):
    def make():
        return Run(device, optimizer, lambda each: lr_scheduler.CosineAnnealingLR(each, STEPS))

    assert_trains_alike(make, Run.step, Run.schedule)


def test_an_optimizer_may_rebind_data(device):
    assert_trains_alike(lambda: Run(device, Rebinding), Run.step)


def test_work_after_data_was_rebound_runs_eagerly(device):
    def step(run, *batch):
        before = run.model[0].weight.detach()
        return run.step(*batch) + before.sum()

    with pytest.warns(CompileWarning, match="other memory"):
        assert_trains_alike(lambda: Run(device, Rebinding), step, traces=STEPS)


SCHEDULERS = {
    "step": lambda each: lr_scheduler.StepLR(each, 3),
    "lambda": lambda each: lr_scheduler.LambdaLR(each, lambda epoch: 1 / (1 + epoch)),
    "momentum": lambda each: lr_scheduler.OneCycleLR(each, 0.1, STEPS + 1),
    "restarts": lambda each: lr_scheduler.CosineAnnealingWarmRestarts(each, 3),
    "plateau": lambda each: lr_scheduler.ReduceLROnPlateau(each, patience=0, factor=0.5),
    "sequence": lambda each: lr_scheduler.SequentialLR(
        each, [lr_scheduler.LinearLR(each), lr_scheduler.ExponentialLR(each, 0.5)], [3]
    ),
}


@pytest.mark.parametrize("optimizer", ["Adam", "tensor lr"])
@pytest.mark.parametrize("scheduler", SCHEDULERS.values(), ids=SCHEDULERS)
def test_a_scheduler_steps_inside(scheduler, optimizer, device):
    assert_trains_alike(lambda: Run(device, OPTIMIZERS[optimizer], scheduler), Run.scheduled_step)


def test_momentum_changed_outside_causes_no_trace(device):
    assert_trains_alike(
        lambda: Run(device, optim.Adam, SCHEDULERS["momentum"]), Run.step, Run.schedule
    )


def test_the_backward_pass_and_the_step_may_stay_outside(device):
    def finish(run, loss):
        run.optimizer.zero_grad()
        loss.backward()
        run.optimizer.step()

    assert_trains_alike(lambda: Run(device), Run.loss, finish, traces=1)


def test_gradients_accumulate_over_calls(device):
    def accumulate(run, x, y):
        loss = run.loss(x, y)
        loss.backward()
        return loss

    assert_trains_alike(lambda: Run(device), accumulate)


def test_gradients_may_be_zeroed_in_place_after_the_step(device):
    def step(run, x, y):
        run.loss(x, y).backward()
        run.optimizer.step()
        run.optimizer.zero_grad(set_to_none=False)

    assert_trains_alike(lambda: Run(device), step)


def test_the_step_alone_compiles(device):
    steps = []

    def finish(run, loss):
        loss.backward()
        if len(steps) < STEPS:
            steps.append(steps[0] if steps else torch.compile(run.optimizer.step))
            steps[0]()
        else:
            run.optimizer.step()
        run.scheduler.step()
        run.optimizer.zero_grad(set_to_none=False)

    assert_trains_alike(lambda: Run(device, scheduler=SCHEDULERS["lambda"]), Run.loss, finish)
    assert stats(steps[0])[:2] == (1, STEPS - 1)


def test_a_new_group_is_trained(device):
    first, second = (nn.Parameter(ramp(device)) for _ in range(2))
    optimizer = optim.SGD([first], lr=1)

    @torch.compile
    def step():
        (first + second).sum().backward()
        optimizer.step()
        first.grad = second.grad = None

    step()
    replayed(step)
    optimizer.add_param_group({"params": [second], "lr": 2})
    retraced(step)
    replayed(step)
    assert (first.tolist(), second.tolist()) == ([-3, -2, -1], [-3, -2, -1])


def test_a_loaded_state_is_used(device):
    run = Run(device)
    compiled, batch = torch.compile(run.step), run.batch()
    run.model.eval()
    compiled(*batch)
    saved = copy.deepcopy((run.model.state_dict(), run.optimizer.state_dict()))
    expected = [compiled(*batch) for _ in range(3)]
    run.model.load_state_dict(saved[0])
    run.optimizer.load_state_dict(saved[1])
    assert_close([compiled(*batch) for _ in range(3)], expected)


def test_a_scaler_skips_and_grows_as_in_eager_mode(device):
    def make():
        run = Run(device, optim.SGD)
        run.scaler = torch.amp.GradScaler(device, 2.0**127, 2.0**10, 2.0**-20, growth_interval=2)
        return run

    def step(run, x, y):
        run.optimizer.zero_grad()
        loss = run.loss(x, y)
        run.scaler.scale(loss * 100).backward()
        run.scaler.unscale_(run.optimizer)
        nn.utils.clip_grad_norm_(run.model.parameters(), 0.5)
        run.scaler.step(run.optimizer)
        run.scaler.update()
        run.optimizer.zero_grad()
        return loss.detach()

    scales = []
    assert_trains_alike(make, step, lambda run, _: scales.append(run.scaler.get_scale()))
    assert scales[:STEPS] == scales[STEPS:]
    assert scales[0] < 2.0**127
    assert len({*scales}) > 2


@pytest.mark.parametrize(
    "rate_of",
    [lambda run: run.scheduler.get_last_lr()[0], lambda run: run.optimizer.param_groups[0]["lr"]],
)
def test_a_rate_that_is_read_after_its_scheduler_is_never_stale(rate_of):
    run = Run("cpu", scheduler=lambda each: lr_scheduler.StepLR(each, 4, 0.5))
    compiled = torch.compile(lambda x, y: (run.scheduled_step(x, y), rate_of(run))[1])
    rates = eager_results(compiled, "which it also reads", *run.batch())
    assert rates == [0.05 * 0.5 ** (step // 4) for step in range(1, 13)]


def test_a_closure_runs_eagerly():
    weight = nn.Parameter(ramp())
    optimizer = optim.SGD([weight], lr=0.25)

    def closure():
        optimizer.zero_grad()
        loss = weight.square().sum()
        loss.backward()
        return loss

    losses = eager_results(torch.compile(lambda: optimizer.step(closure)), "closure", calls=3)
    assert [loss.item() for loss in losses] == [14, 3.5, 0.875]


def test_an_optimizer_made_within_is_made_in_each_call():
    @torch.compile
    def adapt(x):
        weight = nn.Parameter(x.clone())
        weight.square().sum().backward()
        optim.SGD([weight], lr=0.25).step()
        return weight.detach()

    with pytest.warns(CompileWarning):
        results = [adapt(ramp() * scale).tolist() for scale in (2, 4, 6)]
    assert results == [[1, 2, 3], [2, 4, 6], [3, 6, 9]]


def test_several_results_wait_for_one_backward_pass(device):
    weight = ramp(device).requires_grad_()
    compiled = torch.compile(lambda x: (x * weight).square())
    for _ in range(2):
        weight.grad = None
        sum(compiled(ramp(device) * scale) for scale in (1, 2, 3)).sum().backward()
        assert weight.grad.tolist() == [28, 224, 756]


def test_a_second_derivative(device):
    compiled = torch.compile(lambda x: (x * x * x).sum())
    for scale in (1, 2, 3):
        x = (ramp(device) * scale).requires_grad_()
        (slope,) = torch.autograd.grad(compiled(x), x, create_graph=True)
        assert_close(torch.autograd.grad(slope.sum(), x)[0], 6 * x.detach())


def test_a_changed_input_is_refused_by_the_backward_pass(device):
    compiled = torch.compile(lambda x, weight: (x * weight).sum())
    for _ in range(3):
        x = ramp(device)
        loss = compiled(x, ramp(device).requires_grad_())
        x.add_(1)
        with pytest.raises(RuntimeError, match=r"in.?place"):
            loss.backward()
