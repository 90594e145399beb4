"""What surrounds a step: groups, hooks, copies, subclasses and averages of models."""

import copy
import pickle

import pytest

import rushlight as torch
from rushlight import nn, optim
from rushlight.optim.optimizer import register_optimizer_step_post_hook, required


def parameter(value=1.0):
    param = torch.full((2,), value, requires_grad=True)
    param.grad = torch.ones(2)
    return param


class SignDescent(optim.Optimizer):
    """As third parties write them."""

    def __init__(self, params, lr=required):
        super().__init__(params, {"lr": lr})

    @torch.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for param in group["params"]:
                self.state[param].setdefault("signs", []).append(param.grad.sign())
                param.sub_(param.grad.sign(), alpha=group["lr"])


class CountingAdamW(optim.AdamW):
    def step(self, closure=None):
        super().step(closure)
        return "stepped"


def test_a_subclass_has_schedules_and_checkpoints():
    param = parameter()
    optimizer = SignDescent([("weight", param)], lr=0.5)
    scheduler = optim.lr_scheduler.ExponentialLR(optimizer, 0.5)
    for _ in range(2):
        optimizer.step()
        scheduler.step()
    assert param.tolist() == [0.25, 0.25]

    wider = torch.ones(2, dtype=torch.float64)
    other = SignDescent([wider], lr=1)
    other.load_state_dict(optimizer.state_dict())
    assert [sign.dtype for sign in other.state[wider]["signs"]] == [torch.float64] * 2
    assert (other.param_groups[0]["lr"], other.param_groups[0]["param_names"]) == (
        0.125,
        ["weight"],
    )


def test_step_hooks_run_once_around_the_outermost_step():
    optim.AdamW([parameter()])
    optimizer, events = CountingAdamW([parameter()]), []

    def add_closure(_, args, kwargs):
        return args, {"closure": lambda: events.append(torch.is_grad_enabled())}

    with (
        torch.no_grad(),
        optimizer.register_step_pre_hook(add_closure),
        optimizer.register_step_post_hook(lambda *_: events.append("own")),
        register_optimizer_step_post_hook(lambda *_: events.append("global")),
    ):
        assert optimizer.step() == "stepped"
    optimizer.step()
    assert events == [True, "own", "global"]


def test_checkpoint_hooks():
    optimizer, events = optim.SGD([parameter()]), []
    optimizer.register_state_dict_pre_hook(lambda _: events.append("second"))
    optimizer.register_state_dict_pre_hook(lambda _: events.append("first"), prepend=True)
    optimizer.register_state_dict_post_hook(lambda _, state: {"inner": state})
    optimizer.register_load_state_dict_pre_hook(lambda _, state: state.pop("inner"))
    optimizer.register_load_state_dict_post_hook(lambda _: events.append("loaded"))
    saved = optimizer.state_dict()
    optimizer.load_state_dict(saved)
    assert (events, list(saved)) == (["first", "second", "loaded"], ["inner"])


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
@pytest.mark.parametrize("name", ["Adam", "NAdam", "Adagrad"])
def test_a_copy_goes_on_alike(duplicate, name):
    param = parameter()
    optimizer = getattr(optim, name)([param], lr=0.1)
    optimizer.step()
    other_param, other = duplicate((param, optimizer))
    for each, its_param in ((optimizer, param), (other, other_param)):
        its_param.grad = torch.tensor([3.0, -2.0])
        each.step()
    assert param.tolist() == other_param.tolist()


def test_a_loaded_state_shares_nothing():
    first, second = (optim.Adam([parameter()]) for _ in range(2))
    first.step()
    saved = first.state_dict()
    before = {key: value.tolist() for key, value in saved["state"][0].items()}
    second.load_state_dict(saved)
    second.step()
    assert {key: value.tolist() for key, value in saved["state"][0].items()} == before


def test_an_old_checkpoint_gains_what_it_lacks():
    param = parameter()
    optimizer = optim.AdamW([param], eps=0)
    state = {"step": 10**6, "exp_avg": torch.ones(2), "exp_avg_sq": torch.ones(2)}
    group = {"params": [140234], "lr": 0.5, "weight_decay": 0.5, "decoupled_weight_decay": False}
    optimizer.load_state_dict({"state": {140234: state}, "param_groups": [group]})
    optimizer.step()
    assert param.tolist() == pytest.approx([0.25, 0.25])


def test_zero_grad():
    param = parameter()
    optimizer, grad = optim.SGD([param]), param.grad
    optimizer.zero_grad(set_to_none=False)
    assert (param.grad is grad, grad.tolist()) == (True, [0, 0])
    optimizer.zero_grad()
    assert param.grad is None


def with_sparse_gradient():
    param = parameter()
    param.grad = param.grad.to_sparse()
    return [param]


@pytest.mark.parametrize(
    ("error", "action"),
    [
        (TypeError, lambda p: optim.SGD(p)),
        (TypeError, lambda p: optim.SGD([{"params": {p}}])),
        (TypeError, lambda p: optim.SGD([1.0])),
        (ValueError, lambda p: optim.SGD([])),
        (ValueError, lambda p: optim.SGD([p * 2])),
        (ValueError, lambda p: optim.SGD([{"params": p}, {"params": p}])),
        (ValueError, lambda p: optim.SGD([("a", p), parameter()])),
        (ValueError, lambda p: optim.SGD([p], nesterov=True)),
        (ValueError, lambda p: optim.SGD([p], lr=torch.ones(2))),
        (ValueError, lambda p: optim.Adam([p], lr=float("nan"))),
        (ValueError, lambda p: optim.Adam([p], betas=(0.9, 1.0))),
        (ValueError, lambda p: SignDescent([p])),
        (ValueError, lambda p: optim.LBFGS([{"params": p}, {"params": parameter()}])),
        (ValueError, lambda p: optim.SGD([p]).load_state_dict({"state": {}, "param_groups": []})),
        (RuntimeError, lambda p: optim.Adam(with_sparse_gradient()).step()),
        (RuntimeError, lambda p: optim.SparseAdam([p]).step()),
        (RuntimeError, lambda p: optim.SGD([p], differentiable=True).step()),
        (KeyError, lambda p: optim.lr_scheduler.StepLR(optim.SGD([p]), 1, last_epoch=3)),
    ],
)
def test_mistakes(error, action):
    with pytest.raises(error):
        action(parameter())


def test_a_scheduler_warns_if_it_steps_first():
    with pytest.warns(UserWarning, match="before its optimizer"):
        optim.lr_scheduler.StepLR(optim.SGD([parameter()]), 1).step()


def test_lbfgs_finds_the_minimum_of_rosenbrocks_function(device):
    x = torch.tensor([-1.2, 1.0], device=device, requires_grad=True)
    optimizer = optim.LBFGS([x], max_iter=60, line_search_fn="strong_wolfe")

    def closure():
        optimizer.zero_grad()
        loss = (1 - x[0]) ** 2 + 100 * (x[1] - x[0] ** 2) ** 2
        loss.backward()
        return loss

    assert optimizer.step(closure).item() == pytest.approx(24.2)
    assert x.tolist() == pytest.approx([1, 1], abs=1e-3)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, 5),
        ({"avg_fn": optim.swa_utils.get_swa_avg_fn(), "use_buffers": True}, 5),
        ({"avg_fn": optim.swa_utils.get_ema_avg_fn(0.75)}, 4.125),
        ({"multi_avg_fn": optim.swa_utils.get_ema_multi_avg_fn(0.75), "use_buffers": True}, 4.125),
    ],
)
def test_averaged_models(device, options, expected):
    model = nn.BatchNorm1d(1, device=device)
    averaged = optim.swa_utils.AveragedModel(model, **options)
    for value in (2, 4, 9):
        nn.init.constant_(model.weight, value)
        model.running_mean.fill_(value)
        averaged.update_parameters(model)
    assert averaged.module.weight.item() == pytest.approx(expected)
    assert averaged.module.running_mean.item() == (expected if "use_buffers" in options else 9)

    batches = [torch.tensor([[1.0], [3.0]]), [torch.tensor([[5.0], [7.0]]), "labels"]]
    optim.swa_utils.update_bn(batches, averaged.eval(), device)
    assert averaged.module.running_mean.item() == 4
    assert (averaged.training, averaged.module.momentum) == (False, 0.1)
