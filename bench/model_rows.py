"""GPT-2 and ResNet-18, with seeded random weights of the published shapes."""

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from bench.example_models import example
from bench.row import Array, Row, real

# Those in matrix products.
GPT2_WEIGHTS = 12 * 12 * 768**2 + 50257 * 768
RESNET_FLOPS_PER_PIXEL = 2 * 1.81e9 / 224**2


class Compiler(Protocol):
    """Is also told of the tensors that the function updates, and that stay where they are."""

    def __call__(self, torch: Any, function: Any, state: Sequence[Any] = (), /) -> Any: ...


def uncompiled(_torch: Any, function: Any, _state: Sequence[Any] = ()) -> Any:
    return function


@functools.cache
def _matrix(*shape: int) -> Array:
    """Scaled so that it keeps the size of what it multiplies."""
    return real(*shape) / math.sqrt(math.prod(shape[1:]))


def seeded(torch: Any, make: Callable[[], Any], device: Any) -> Any:
    with torch.device("meta"):
        model = make()
    model.to_empty(device=device)
    for name, tensor in model.state_dict().items():
        if tensor.dim() > 1:
            tensor.copy_(torch.from_numpy(_matrix(*tensor.shape)))
        else:
            tensor.fill_(1 if name.endswith(("weight", "running_var")) else 0)
    return model


def _gpt2(torch: Any, device: Any) -> Any:
    module = example("gpt2", torch)
    return seeded(torch, lambda: module.GPT2(module.Config()), device)


def _tokens(batch: int, length: int) -> list[Array]:
    return [np.random.default_rng(length).integers(50257, size=(batch, length))]


def _next_token(torch: Any, tokens: Any, compiler: Compiler = uncompiled) -> Callable[[], Any]:
    model = _gpt2(torch, tokens.device).eval()
    cache = example("gpt2", torch).Cache(model)
    # Made-up keys and values stand for the context, so that no kernel of the model has run yet.
    for layer in cache.layers:
        layer.copy_(torch.from_numpy(real(*layer.shape)))
    context, last = tokens.size(1) - 1, tokens[:, -1:]

    def choose(token: Any) -> Any:
        cache.length.fill_(context)
        logits = model(token, cache)
        return logits, logits.argmax()

    step = compiler(torch, choose, [*cache.layers, cache.length])

    def work() -> Any:
        with torch.no_grad():
            logits, token = step(last)
        # A generator must read each token before it can go on.
        int(token)
        return logits

    return work


def training(torch: Any, model: Any, loss_of: Callable[[], Any], compiler: Compiler) -> Any:
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-5)

    def step() -> Any:
        loss = loss_of()
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()
        return loss.detach()

    work = compiler(torch, step)
    # The result that is compared then depends on a whole step.
    work()
    return work


def _training_step(torch: Any, tokens: Any, compiler: Compiler = uncompiled) -> Any:
    model = _gpt2(torch, tokens.device)
    return training(torch, model, lambda: model.loss(tokens), compiler)


def _classification(torch: Any, image: Any) -> Callable[[], Any]:
    model = seeded(torch, example("resnet", torch).ResNet18, image.device).eval()

    def work() -> Any:
        with torch.no_grad():
            logits = model(image)
        int(logits.argmax())
        return logits

    return work


def _training_batch(count: int) -> list[Array]:
    """About `count` predictions, in rows of up to 512."""
    rows = max(2, -(-count // 512))
    return _tokens(rows, count // rows + 1)


DECODING = Row(
    "GPT-2, one token after a context",
    lambda context: _tokens(1, context + 1),
    _next_token,
    (64, 901),
    (64, 901),
    (1.05, 1.7, 1.5),
    held_bytes=4 * GPT2_WEIGHTS,
)
TRAINING = Row(
    "GPT-2, a training step on tokens",
    _training_batch,
    _training_step,
    (256, 202),
    (4096, 999),
    (0.9, 1, 0.6),
    flops=lambda count: 6 * GPT2_WEIGHTS * count,
    tolerance=1e-4,
)
ROWS = [
    DECODING,
    TRAINING,
    Row(
        "ResNet-18, one square image",
        lambda side: [real(1, 3, side, side)],
        _classification,
        (224, 197),
        (224, 197),
        (0.8, 1, 0.8),
        flops=lambda side: RESNET_FLOPS_PER_PIXEL * side**2,
    ),
]
