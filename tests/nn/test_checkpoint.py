"""Checkpointing, and the hooks on saved tensors and nodes that it rests on."""

import weakref

import pytest

import rushlight as torch
from rushlight import nn
from rushlight.autograd import graph
from rushlight.testing import assert_close
from rushlight.utils.checkpoint import CheckpointError, checkpoint, checkpoint_sequential


def gradients(run, device):
    """Of a model that draws random numbers under autocast, and what is drawn next."""
    torch.manual_seed(0)
    layers = [nn.Linear(8, 8), nn.Tanh(), nn.Dropout(), nn.Linear(8, 8), nn.ReLU(inplace=True)]
    model = nn.Sequential(*layers, nn.Linear(8, 1)).to(device)
    x = torch.randn(4, 8, device=device, requires_grad=True)
    with torch.autocast(device, torch.bfloat16):
        loss = run(model, x).sum()
    torch.rand(2, device=device)
    loss.backward()
    return [x.grad, *(each.grad for each in model.parameters()), torch.rand(2, device=device)]


def nested(model, x, **options):
    return checkpoint(lambda x: model[3:](checkpoint(model[:3], x * 1, **options)), x, **options)


@pytest.mark.parametrize("use_reentrant", [True, False])
@pytest.mark.parametrize(
    "run", [checkpoint, nested, lambda f, x, **options: checkpoint_sequential(f, 2, x, **options)]
)
def test_gradients_keep_their_bits(run, use_reentrant, device):
    actual = gradients(lambda model, x: run(model, x, use_reentrant=use_reentrant), device)
    assert_close(actual, gradients(lambda model, x: model(x), device), rtol=0, atol=0)


@pytest.mark.parametrize("use_reentrant", [True, False])
def test_memory_is_freed_until_the_backward_pass_and_after_it(use_reentrant, device):
    x = torch.ones(10_000, device=device, requires_grad=True)
    allocated = torch.get_device_module(device).memory_allocated
    before = allocated()
    loss = checkpoint(lambda x: x.sin().cos().sin().sum(), x, use_reentrant=use_reentrant)
    assert allocated() - before < x.nbytes
    loss.backward()
    assert allocated() - before < 2 * x.nbytes


def test_any_arguments_results_and_derivatives():
    def run(x, y):
        inner = lambda pair, *, power: {"z": (pair[0] * pair[1]).sin() ** power}  # noqa: E731
        return checkpoint(inner, [x, y], power=2, use_reentrant=False)["z"]

    inputs = [torch.randn(2, dtype=torch.float64, requires_grad=True) for _ in range(2)]
    assert torch.autograd.gradcheck(run, inputs)
    assert torch.autograd.gradgradcheck(run, inputs)


@pytest.mark.parametrize("early_stop", [True, False])
def test_it_stops_at_the_last_saved_tensor(early_stop):
    ends, x = [], torch.ones(1, requires_grad=True)

    def run(x):
        y = x.sin()
        ends.append(None)
        return y + 1

    checkpoint(use_reentrant=False, early_stop=early_stop)(run)(x).backward()
    assert len(ends) == (1 if early_stop else 2)


@pytest.mark.parametrize("second", [lambda x: x[:1].sin(), lambda x: x + 1])
def test_another_computation_is_an_error(second):
    runs, x = [second, torch.sin], torch.ones(2, requires_grad=True)
    with pytest.raises(CheckpointError):
        checkpoint(lambda x: runs.pop()(x), x, use_reentrant=False).sum().backward()


@pytest.mark.parametrize("use_reentrant", [True, False])
def test_overwritten_tensors_are_an_error(use_reentrant):
    x = torch.ones(1, requires_grad=True) * 1
    y = checkpoint(torch.sin, x, use_reentrant=use_reentrant)
    x += 1
    with pytest.raises(RuntimeError, match="inplace"):
        y.backward()


def test_hooks_hold_saved_tensors_until_the_backward_pass(device):
    class Box:
        def __init__(self, tensor):
            self.values = tensor.tolist()
            boxes.add(self)

    boxes, x = weakref.WeakSet(), torch.tensor([3.0], device=device, requires_grad=True)
    with graph.saved_tensors_hooks(Box, lambda box: x.new_tensor(box.values)):
        y = x * x
    with graph.save_on_cpu():
        y = y * y
    assert [box.values for box in boxes] == [[3], [3]]
    y.backward()
    assert (x.grad.item(), len(boxes)) == (4 * 3**3, 0)


@pytest.mark.parametrize(
    ("unpack", "error"),
    [
        (lambda x: None, TypeError),
        (lambda x: x[:1], RuntimeError),
        (lambda x: 1 / 0, ArithmeticError),
    ],
)
def test_a_bad_hook_is_an_error(unpack, error):
    with graph.saved_tensors_hooks(lambda x: x, unpack):
        y = torch.ones(2, requires_grad=True).sin().sum()
    with pytest.raises(error):
        y.backward()


def test_a_hook_may_give_back_other_strides(device):
    def with_gaps(x):
        return torch.stack([x, torch.zeros_like(x)], -1)[..., 0]

    scores = torch.zeros(3, 2, device=device, requires_grad=True)
    labels = torch.tensor([1, 1, 0], device=device)
    with graph.saved_tensors_hooks(with_gaps, lambda x: x):
        loss = nn.functional.cross_entropy(scores, labels, reduction="sum")
    loss.backward()
    assert_close(scores.grad.cpu(), torch.tensor([[0.5, -0.5], [0.5, -0.5], [-0.5, 0.5]]))


def test_hooks_of_nodes():
    x = torch.ones(1, requires_grad=True)
    y = x * 3
    y.grad_fn.register_prehook(lambda outputs: (outputs[0] * 2,))
    with y.grad_fn.register_hook(lambda inputs, outputs: (inputs[0] + outputs[0], None)):
        assert torch.autograd.grad(y, x, retain_graph=True)[0] == 3 * 2 + 2
    y.grad_fn.register_hook(lambda inputs, outputs: (torch.ones(2), None))
    with pytest.raises(RuntimeError, match="like the one it replaces"):
        y.backward()


def test_the_states_of_devices_can_be_restored_by_hand(device):
    x = torch.ones(4, device=device)
    devices, states = torch.utils.checkpoint.get_device_states(x, [x, 1])
    first = torch.rand_like(x)
    torch.utils.checkpoint.set_device_states(devices, states)
    assert torch.equal(torch.rand_like(x), first) == (device != "cpu")
