"""Compares a layer with PyTorch's, from one state dict."""

import copy
import inspect
import pickle

import torch

import rushlight
from mirror import Mirror, leaves, map_leaves, to_torch


def twins(make, device):
    """`make(library.nn)` in both libraries, ours on `device` with PyTorch's values."""
    torch.manual_seed(0)
    theirs, ours = make(torch.nn), make(rushlight.nn).to(device)
    assert repr(ours) == repr(theirs), f"{ours} is not {theirs}"
    with torch.no_grad():
        # Ones and zeros would hide a weight or bias that is not applied.
        for parameter in theirs.parameters():
            if not torch.nn.parameter.is_lazy(parameter):
                parameter += 0.1 * torch.randn_like(parameter)
    state = theirs.state_dict()
    assert [*ours.state_dict()] == [*state]
    assert ours.state_dict()._metadata == state._metadata
    assert [*dict(ours.named_parameters())] == [*dict(theirs.named_parameters())]
    if not any(map(torch.nn.parameter.is_lazy, state.values())):
        ours.load_state_dict(Mirror(device)(dict(state)))
    return ours, theirs


def check_signature(name):
    """The constructor of `nn.<name>` has PyTorch's parameters and defaults."""
    ours, theirs = (
        [(p.name, p.kind, repr(p.default)) for p in inspect.signature(cls).parameters.values()]
        for cls in (getattr(rushlight.nn, name), getattr(torch.nn, name))
    )
    assert ours == theirs


def _fresh(value):
    is_float = isinstance(value, torch.Tensor) and value.is_floating_point()
    return value.detach().clone().requires_grad_(value.requires_grad) if is_float else value


def _gradients(tensors, library):
    return [x.grad for x in tensors if isinstance(x, library.Tensor) and x.requires_grad]


def compare_layer(make, *args, device, training=True, tolerance=2e-5, **kwargs):
    """Checks `repr`, keys, outputs, gradients and the buffers afterwards, and returns both layers.

    `make` takes either library's `nn`. `forward` gets `args` and `kwargs`, with PyTorch's tensors;
    those that require a gradient have it compared. Our layer is deep-copied and pickled first.
    """
    ours, theirs = twins(make, device)
    ours = pickle.loads(pickle.dumps(copy.deepcopy(ours))).train(training)
    theirs.train(training)
    args, kwargs = map_leaves(_fresh, (args, kwargs))
    our_args, our_kwargs = Mirror(device)((args, kwargs))

    def check(actual, expected):
        torch.testing.assert_close(to_torch(actual), expected, rtol=tolerance, atol=tolerance)

    expected, actual = leaves(theirs(*args, **kwargs)), leaves(ours(*our_args, **our_kwargs))
    check(actual, expected)
    check(dict(ours.state_dict()), dict(theirs.state_dict()))

    recorded = [i for i, x in enumerate(expected) if getattr(x, "requires_grad", False)]
    if recorded:
        weights = [torch.randn_like(expected[i]) for i in recorded]
        torch.autograd.backward([expected[i] for i in recorded], weights)
        rushlight.autograd.backward([actual[i] for i in recorded], Mirror(device)(weights))
        check(
            _gradients([*leaves((our_args, our_kwargs)), *ours.parameters()], rushlight),
            _gradients([*leaves((args, kwargs)), *theirs.parameters()], torch),
        )
    return ours, theirs
