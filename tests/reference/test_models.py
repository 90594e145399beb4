"""GPT-2 and ResNet-18 beside PyTorch's run of the same source, with the published weights.

RUSHLIGHT_TEST_WEIGHTS=random takes seeded weights of the same shapes, where none can be fetched.
A GPU that is really a CPU, as lavapipe is, takes minutes over GPT-2: `-m sweep` has the GPUs.
"""

import copy
import functools
import os
from types import SimpleNamespace

import pytest
import torch
from safetensors.torch import load_file

import rushlight
from bench.example_models import example
from mirror import Mirror, to_torch
from support import devices, require

# "The lighthouse keeper had not seen a ship"
PROMPT = [464, 46371, 28356, 550, 407, 1775, 257, 4074]

pytestmark = pytest.mark.parametrize(
    "device", [pytest.param(d, marks=[] if d == "cpu" else pytest.mark.sweep) for d in devices()]
)


def published(model, name="model.safetensors"):
    return load_file(example("published", rushlight).file_of(model, name))


@functools.cache
def reference(name):
    torch.manual_seed(0)
    is_random = os.getenv("RUSHLIGHT_TEST_WEIGHTS") == "random"
    module = example(name, torch)
    if name == "gpt2":
        if is_random:
            return module.GPT2(module.Config())
        return module.from_published(module.Config(), published("openai-community/gpt2"))
    model = module.ResNet18()
    if not is_random:
        model.load_state_dict(published("timm/resnet18.a1_in1k"))
    return model


def twins(name, device, dtype=torch.float32):
    theirs = copy.deepcopy(reference(name)).to(dtype)
    module = example(name, rushlight)
    with rushlight.device("meta"):
        ours = module.GPT2(module.Config()) if name == "gpt2" else module.ResNet18()
    ours.load_state_dict(Mirror(device)(theirs.state_dict()), assign=True)
    return ours, theirs


def sample_input(name, dtype):
    if name == "gpt2":
        return torch.tensor([PROMPT * 3, PROMPT[::-1] * 3])
    return torch.randn(2, 3, 224, 224, dtype=dtype, generator=torch.Generator().manual_seed(1))


def cross_entropy(library, logits):
    rows = logits.flatten(0, -2)
    labels = library.arange(len(rows), device=rows.device) * 37 % rows.size(1)
    return library.nn.functional.cross_entropy(rows, labels)


def weighted_sum(library, logits):
    counts = library.arange(logits.numel(), device=logits.device).view_as(logits)
    return (logits * (counts * 37 % 101 - 50)).sum()


def results_of(library, model, x, loss):
    """The output, and by name the gradients and the buffers."""
    logits = model(x)
    loss(library, logits).backward()
    gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
    return {"output": logits.detach(), **gradients, **dict(model.named_buffers())}


@pytest.fixture(autouse=True)
def same_side_of_each_kink(monkeypatch):
    """PyTorch's ResNet follows our choices in `relu` and `max_pool2d`, if only rounding differs.

    Among millions of activations one or two lie within rounding of a kink. Each moves gradients
    by up to 1e-3, as much between PyTorch's own float32 and float64 as between the libraries.
    """
    ours, theirs, choices = rushlight.nn.functional, torch.nn.functional, []

    def our_relu(x, inplace):
        choices.append(to_torch(x > 0))
        return ours.relu(x, inplace)

    def our_pool(x, *window, **options):
        choices.append(to_torch(ours.max_pool2d(x, *window, **options, return_indices=True)[1]))
        return ours.max_pool2d(x, *window, **options)

    def checked(followed, own):
        assert (followed - own).abs().max() <= 1e-5 * own.abs().max()
        return followed

    def their_relu(x, inplace):
        return checked(x * choices.pop(0), theirs.relu(x))

    def their_pool(x, *window, **options):
        indices = choices.pop(0)
        followed = x.flatten(2).gather(2, indices.flatten(2)).view_as(indices)
        return checked(followed, theirs.max_pool2d(x, *window, **options))

    for library, relu, pool in ((rushlight, our_relu, our_pool), (torch, their_relu, their_pool)):
        functions = vars(library.nn.functional) | {"relu": relu, "max_pool2d": pool}
        monkeypatch.setattr(example("resnet", library), "F", SimpleNamespace(**functions))


def assert_close(name, device, loss, bound, *, dtype, their_dtype, training=False):
    ours, theirs = (model.train(training) for model in twins(name, device, dtype))
    x = sample_input(name, dtype)
    actual = results_of(rushlight, ours, Mirror(device)(x), loss)
    x = x.to(their_dtype) if x.is_floating_point() else x
    expected = results_of(torch, theirs.to(their_dtype), x, loss)
    assert actual.keys() == expected.keys()
    errors = {
        key: float((to_torch(actual[key]).double() - wanted).norm())
        / max(float(wanted.double().norm()), 1e-300)
        for key, wanted in expected.items()
    }
    worst = max(errors, key=errors.get)
    print(f"output {errors['output']:.1e}, worst {worst} {errors[worst]:.1e}")
    assert {key: error for key, error in errors.items() if not error < bound} == {}


@pytest.mark.parametrize("name", ["gpt2", "resnet"])
def test_outputs_and_gradients_in_evaluation_mode(name, device):
    assert_close(name, device, weighted_sum, 1e-4, dtype=torch.float32, their_dtype=torch.float32)


@pytest.mark.parametrize("name", ["gpt2", "resnet"])
def test_gradients_of_a_cross_entropy(name, device):
    """Against float64: PyTorch's float32 sum over GPT-2's vocabulary costs it more than 1e-4."""
    assert_close(name, device, cross_entropy, 1e-4, dtype=torch.float32, their_dtype=torch.float64)


@pytest.mark.parametrize("name", ["gpt2", "resnet"])
def test_gradients_in_training_mode_in_float64(name, device):
    require(device, "float64")
    wide = {"dtype": torch.float64, "their_dtype": torch.float64}
    assert_close(name, device, cross_entropy, 1e-10, **wide, training=True)


def test_greedy_text_is_the_same(device):
    ours, theirs = (model.eval() for model in twins("gpt2", device))
    expected = list(theirs.generate(PROMPT, 50))
    assert list(ours.generate(PROMPT, 50, compiled=True)) == expected
