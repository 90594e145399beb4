"""GPT-2 and ResNet-18 beside PyTorch's run of the same source, with the published weights.

RUSHLIGHT_TEST_WEIGHTS=random takes seeded weights of the same shapes, where none can be fetched.
A GPU that is really a CPU, as lavapipe is, takes minutes over GPT-2: `-m sweep` has the GPUs.
"""

import copy
import functools
import os

import pytest
import torch
from safetensors.torch import load_file

import rushlight
from bench.example_models import example
from mirror import Mirror, to_torch
from support import devices, require

PROMPT = [464, 46371, 28394, 550, 407, 1775, 257, 4074]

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


def results_of(library, model, x):
    """The output, and by name the gradients of a cross-entropy and the buffers."""
    logits = model(x)
    rows = logits.flatten(0, -2)
    labels = library.arange(len(rows), device=rows.device) * 37 % rows.size(1)
    library.nn.functional.cross_entropy(rows, labels).backward()
    gradients = {name: parameter.grad for name, parameter in model.named_parameters()}
    return {"output": logits, **gradients, **dict(model.named_buffers())}


def worst_error(name, device, dtype, training):
    ours, theirs = (model.train(training) for model in twins(name, device, dtype))
    x = sample_input(name, dtype)
    actual, expected = results_of(rushlight, ours, Mirror(device)(x)), results_of(torch, theirs, x)
    assert actual.keys() == expected.keys()
    errors = {
        key: float((to_torch(actual[key]) - wanted.detach()).double().norm())
        / max(float(wanted.detach().double().norm()), 1e-300)
        for key, wanted in expected.items()
    }
    worst = max(errors, key=errors.get)
    print(f"output {errors['output']:.1e}, worst {worst} {errors[worst]:.1e}")
    assert all(error == error for error in errors.values())
    return errors[worst]


@pytest.mark.parametrize("name", ["gpt2", "resnet"])
def test_outputs_and_gradients_in_evaluation_mode(name, device):
    assert worst_error(name, device, torch.float32, training=False) < 1e-4


@pytest.mark.parametrize("name", ["gpt2", "resnet"])
def test_gradients_in_training_mode_in_float64(name, device):
    require(device, "float64")
    assert worst_error(name, device, torch.float64, training=True) < 1e-10


def test_greedy_text_is_the_same(device):
    ours, theirs = (model.eval() for model in twins("gpt2", device))
    assert list(ours.generate(PROMPT, 50)) == list(theirs.generate(PROMPT, 50))
