"""Optimisers and clipping beside PyTorch's, with checkpoints passed both ways."""

import copy
import functools
import inspect

import numpy as np
import pytest
import torch

import rushlight
from support import require

SHAPES = [(5, 7), (), (3, 2, 4), (33,), (0, 2)]
EACH = [{}, {"weight_decay": 0.1, "maximize": True}]
DECOUPLED = {"weight_decay": 0.1, "decoupled_weight_decay": True}
OPTIONS = {
    "SGD": [
        *EACH,
        {"momentum": 0.9, "dampening": 0.3},
        {"momentum": 0.8, "nesterov": True, "weight_decay": 0.1},
    ],
    "Adam": [*EACH, DECOUPLED, {"amsgrad": True, "betas": (0.3, 0.5), "eps": 0.1}],
    "AdamW": [*EACH, {"amsgrad": True, "betas": (0.0, 0.5)}],
    "NAdam": [*EACH, DECOUPLED | {"momentum_decay": 0.5}],
    "RAdam": [*EACH, DECOUPLED | {"betas": (0.5, 0.9), "eps": 0.1}],
    "Adamax": [*EACH, {"betas": (0.5, 0.6), "eps": 0.1}],
    "RMSprop": [*EACH, {"centered": True, "alpha": 0.7}, {"momentum": 0.5, "eps": 0.1}],
    "Adagrad": [*EACH, {"lr_decay": 0.2, "initial_accumulator_value": 0.5, "eps": 0.1}],
    "Adadelta": [*EACH, {"rho": 0.5, "eps": 0.1}],
    "ASGD": [*EACH, {"lambd": 0.1, "t0": 2}],
    "Rprop": [{}, {"etas": (0.3, 2), "step_sizes": (0.02, 0.3), "maximize": True}],
}
CASES = [
    pytest.param(name, options, id=f"{name}-{'-'.join(options)}")
    for name, rows in OPTIONS.items()
    for options in rows
]


def values(seed, dtype, shapes=SHAPES):
    rng = np.random.default_rng(seed)
    parts = (rng.normal(size=(2, *shape)) for shape in shapes)
    return [np.asarray(x[0] + 1j * x[1] if "complex" in dtype else x[0], dtype) for x in parts]


def plain(tree, convert=lambda array: array):
    """The same containers, with `convert` of an array for each tensor."""
    if isinstance(tree, torch.Tensor | rushlight.Tensor):
        return convert(tree.detach().to_dense().cpu().numpy().copy())
    if isinstance(tree, dict):
        return {key: plain(item, convert) for key, item in tree.items()}
    if isinstance(tree, list | tuple):
        return type(tree)(plain(item, convert) for item in tree)
    return tree


def assert_close(ours, theirs, tolerance):
    def compare(a, b):
        if isinstance(b, dict):
            assert a.keys() == b.keys()
            a, b = [a[key] for key in b], list(b.values())
        if isinstance(b, list | tuple):
            for pair in zip(a, b, strict=True):
                compare(*pair)
        elif isinstance(b, np.ndarray):
            np.testing.assert_allclose(a, b, rtol=tolerance, atol=tolerance, strict=True)
        else:
            assert a == b

    compare(plain(ours), plain(theirs))


class Run:
    """One library's optimiser over two groups. One parameter joins late."""

    def __init__(self, library, name, options, arrays, device="cpu"):
        self.make = lambda array: library.tensor(array, device=device)
        self.params = [self.make(array).requires_grad_() for array in arrays]
        groups = [{"params": self.params[:2], "lr": 0.05}, {"params": self.params[2:]}]
        self.optimizer = getattr(library.optim, name)(groups, **{"lr": 0.1} | options)

    def step(self, number, dtype):
        for index, (param, grad) in enumerate(zip(self.params, values(number, dtype), strict=True)):
            param.grad = None if index == 3 and number < 3 else self.make(grad)
        self.optimizer.step()


@pytest.mark.parametrize("dtype", ["float32", "float64", "complex64"])
@pytest.mark.parametrize(("name", "options"), CASES)
def test_steps_and_checkpoints(device, name, options, dtype):
    require(device, dtype)
    tolerance = 1e-11 if dtype == "float64" and name not in ("NAdam", "ASGD") else 1e-5
    ours = Run(rushlight, name, options, values(0, dtype), device)
    theirs = Run(torch, name, options, values(0, dtype))
    for number in range(1, 12):
        if number == 5:
            checkpoints = [run.optimizer.state_dict() for run in (theirs, ours)]
            ours.optimizer.load_state_dict(plain(checkpoints[0], rushlight.from_numpy))
            theirs.optimizer.load_state_dict(plain(checkpoints[1], torch.from_numpy))
        ours.step(number, dtype)
        theirs.step(number, dtype)
        assert_close(ours.params, theirs.params, tolerance)
    assert_close(*(run.optimizer.state_dict()["param_groups"] for run in (ours, theirs)), 0)
    for own, other in zip(ours.params, theirs.params, strict=True):
        # In loading, PyTorch gives these numbers the dtype of the parameter.
        expected = theirs.optimizer.state[other]
        for key in expected.keys() & {"mu_product", "eta", "mu"}:
            expected[key] = expected[key].float()
        assert_close(ours.optimizer.state[own], expected, tolerance)
    assert repr(ours.optimizer) == repr(theirs.optimizer)


@pytest.mark.filterwarnings("ignore:.*duplicate")
@pytest.mark.parametrize(("name", "options"), CASES)
def test_a_parameter_that_is_listed_twice(device, name, options):
    def train(library, device):
        first, second = (library.tensor(x, device=device) for x in values(0, "float32")[::3])
        optimizer = getattr(library.optim, name)([first, second, first], lr=0.1, **options)
        for number in range(1, 4):
            grads = values(number, "float32")[::3]
            first.grad, second.grad = (library.tensor(x, device=device) for x in grads)
            optimizer.step()
        return first, second

    assert_close(train(rushlight, device), train(torch, "cpu"), 1e-5)


@pytest.mark.parametrize("name", rushlight.optim.__all__[:-2])
def test_signatures(name):
    def described(library):
        parameters = inspect.signature(getattr(library.optim, name)).parameters.values()
        return [(p.name, p.kind, p.default) for p in parameters]

    assert described(rushlight) == described(torch)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("SGD", {"maximize": True}),
        ("SGD", {"momentum": 0.9, "dampening": 0.5}),
        ("Adagrad", {"lr_decay": 0.1, "maximize": True}),
        ("SparseAdam", {"eps": 0.1, "betas": (0.5, 0.8)}),
    ],
)
def test_sparse_gradients(device, name, options):
    def train(library, device):
        param = library.tensor(values(0, "float32")[0], device=device, requires_grad=True)
        optimizer = getattr(library.optim, name)([param], lr=0.1, **options)
        for seed, rows in enumerate([[3, 0, 3], [1], [], [4, 3]]):
            entries = library.tensor(values(seed, "float32", [(len(rows), 7)])[0])
            indices = library.tensor([rows], dtype=library.long)
            param.grad = library.sparse_coo_tensor(indices, entries, (5, 7)).to(device)
            optimizer.step()
            optimizer.load_state_dict(copy.deepcopy(optimizer.state_dict()))
        return param, optimizer.state[param]

    assert_close(train(rushlight, device), train(torch, "cpu"), 1e-5)


@pytest.mark.parametrize(
    ("name", "options", "shapes", "tolerance"),
    [
        ("Adafactor", {}, SHAPES[:-1], 1e-5),
        ("Adafactor", EACH[1] | {"lr": 0.6, "eps": (0.5, 2), "d": 1.1}, SHAPES[:-1], 1e-5),
        # Its iteration is in bfloat16.
        ("Muon", {}, [(5, 7), (6, 2)], 2e-3),
        ("Muon", {"adjust_lr_fn": "spectral_unclamped"}, [(2, 7), (6, 2)], 2e-3),
        ("Muon", {"nesterov": False, "adjust_lr_fn": "match_rms_adamw"}, [(5, 7), (6, 2)], 2e-3),
    ],
)
def test_optimizers_of_whole_tensors(device, name, options, shapes, tolerance):
    def train(library, device):
        params = [library.tensor(x, device=device) for x in values(0, "float32", shapes)]
        optimizer = getattr(library.optim, name)(params, **{"lr": 0.02} | options)
        for seed in range(1, 5):
            for param, grad in zip(params, values(seed, "float32", shapes), strict=True):
                param.grad = library.tensor(grad, device=device)
            optimizer.step()
        return params, optimizer.state_dict()

    assert_close(train(rushlight, device), train(torch, "cpu"), tolerance)


@pytest.mark.parametrize(
    ("name", "options"), [case for case in CASES if case.values[0] not in ("ASGD", "Rprop")]
)
def test_a_differentiable_step(name, options):
    """Slopes are checked by differences, since PyTorch's SGD loses that of its first momentum."""

    def stepped(library, start, grad, rate, **extra):
        param = start.clone()
        optimizer = getattr(library.optim, name)([param], rate, **options, **extra)
        for factor in (1, -0.5):
            param.grad = grad * factor
            optimizer.step()
        return param

    arrays = [*values(0, "float64", [(3,), (3,)]), np.array(0.1)]
    inputs = [rushlight.tensor(array, requires_grad=True) for array in arrays]
    recorded = functools.partial(stepped, rushlight, differentiable=True)
    assert_close(recorded(*inputs), stepped(torch, *map(torch.tensor, arrays)), 1e-7)
    assert rushlight.autograd.gradcheck(recorded, inputs)


@pytest.mark.parametrize("dtype", ["float64", "complex128"])
@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.1, "max_iter": 6, "history_size": 3},
        {"lr": 0.1, "max_iter": 1, "maximize": True},
        {"line_search_fn": "strong_wolfe", "max_iter": 8},
        {"line_search_fn": "strong_wolfe", "lr": 1e-3, "max_iter": 5, "max_eval": 30},
        {"line_search_fn": "strong_wolfe", "lr": 300, "max_iter": 5, "maximize": True},
    ],
)
def test_lbfgs(options, dtype):
    def train(library):
        x, y = (library.tensor(a, requires_grad=True) for a in values(0, dtype, [(4,), (4,)]))
        optimizer = library.optim.LBFGS([x, y], **options)
        losses = []

        def closure():
            optimizer.zero_grad()
            loss = ((1 - x).abs() ** 2 + 10 * (y - x * x).abs() ** 2).sum()
            losses.append(loss := -loss if options.get("maximize") else loss)
            loss.backward()
            return loss

        for _ in range(3):
            losses.append(optimizer.step(closure))
            optimizer.load_state_dict(optimizer.state_dict())
        return x, y, losses, [optimizer.state[x][key] for key in ("n_iter", "func_evals")]

    assert_close(train(rushlight), train(torch), 1e-7)


@pytest.mark.parametrize("dtype", ["float32", "complex64"])
@pytest.mark.parametrize("order", [2, 1, 3.5, "inf", "-inf", 0])
@pytest.mark.parametrize("limit", [0.5, 1000])
def test_clipping(device, dtype, order, limit):
    def clip(library, device):
        params = [library.tensor(x, device=device) for x in values(0, dtype, SHAPES[:-1])]
        for param in params[1:]:
            param.grad = param * 2
        return library.nn.utils.clip_grad_norm_(params, limit, order), [p.grad for p in params]

    assert_close(clip(rushlight, device), clip(torch, "cpu"), 1e-6)


def test_foreach_functions():
    def arguments(library, name):
        a, b, c = (
            [library.tensor(x).abs() / 9 for x in values(seed, "float64", [(2, 2)] * 2)]
            for seed in range(3)
        )
        stem = name.removeprefix("_foreach_").rstrip("_")
        if stem in ("addcmul", "addcdiv"):
            return [(a, b, c), (a, b, c, [2, 3]), (a, b, c, library.tensor([2.0, 3.0]))]
        if stem in ("add", "sub", "mul", "div", "pow") or stem.startswith(
            ("clamp", "maxi", "mini")
        ):
            return [(a, b), (a, 0.1), (a, [0.05, 2])]
        others = {"lerp": [(a, b, 0.3), (a, b, c)], "norm": [(a,), (a, 1)], "powsum": [(a, 3)]}
        return others.get(stem, [(a, b)] if stem in ("copy", "mm") else [(a,)])

    for name in (name for name in dir(torch) if name.startswith("_foreach_")):
        results = [
            [list(getattr(library, name)(*given)) for given in arguments(library, name)]
            for library in (rushlight, torch)
        ]
        assert_close(*results, 1e-12)
