"""The rounds of the soak. Each takes a device and a NumPy generator, and checks its own results."""

import io
import tempfile

import numpy as np
import pytest

import rushlight as torch
import rushlight.nn.functional as F
from support import to_device, to_numpy


def normal(random, *shape):
    return random.standard_normal(shape, dtype=np.float32)


def check(actual, expected, tolerance=1e-4):
    """The tolerance is relative to the largest element."""
    actual = to_numpy(actual.detach())
    assert actual.shape == np.shape(expected)
    assert np.abs(actual - expected).max() <= tolerance * max(np.abs(expected).max(), 1)


def operators(device, random):
    array = normal(random, *random.integers(2, 200, 2))
    x = to_device(array, device)
    check((x.tanh() * 2 + x.T.contiguous().T).sum(1), (np.tanh(array) * 2 + array).sum(1))
    check(torch.cat([x, x]).cumsum(1), np.concatenate([array, array]).cumsum(1))
    check(x.softmax(1), np.exp(array) / np.exp(array).sum(1, keepdims=True))


def selections(device, random):
    array = normal(random, random.integers(100, 5000))
    x, positions = to_device(array, device), random.integers(0, len(array), 50)
    check(x.sort().values, np.sort(array), 0)
    check(x[x > 0], array[array > 0], 0)
    check(x[to_device(positions, device)], array[positions], 0)


def linear_algebra(device, random):
    n = random.choice([3, 6, 24, 140], p=[0.3, 0.3, 0.3, 0.1])
    array = normal(random, 2, n, n) + np.float32(2 * n) * np.eye(n, dtype=np.float32)
    a, square = to_device(array, device), array @ array.mT
    check(torch.linalg.solve(a, a.sum(2, keepdim=True)), np.ones((2, n, 1)))
    check(torch.linalg.cholesky(a @ a.mT), np.linalg.cholesky(square))
    if n <= 24:
        check(torch.matmul(*torch.linalg.qr(a)), array)
        check(torch.linalg.eigvalsh(a @ a.mT), np.linalg.eigvalsh(square))


def transforms(device, random):
    """There are far more lengths than the cache of plans holds."""
    array = normal(random, 2, random.integers(2, 2000))
    check(torch.fft.rfft(to_device(array, device)), np.fft.rfft(array))


def images(device, random):
    height, width = random.integers(4, 300), random.integers(4, 12)
    array = normal(random, 1, 2, height, width)
    x = to_device(array, device)
    check(F.interpolate(x, scale_factor=2), array.repeat(2, 2).repeat(2, 3), 0)
    windows = np.lib.stride_tricks.sliding_window_view(array, (3, 3), (2, 3))
    check(F.conv2d(x, x.new_ones(1, 2, 3, 3)), windows.sum((1, 4, 5))[:, None])


def sparse(device, random):
    array = normal(random, *random.integers(20, 90, 2))
    array[array < 1] = 0
    vector = normal(random, array.shape[1])
    stored = to_device(array, device).to_sparse()
    check(stored.to_sparse_csr() @ to_device(vector, device), array @ vector)
    check((stored + stored).coalesce().to_dense(), 2 * array, 0)


def training(device, random):
    model = torch.nn.Sequential(
        torch.nn.Linear(8, 16), torch.nn.LayerNorm(16), torch.nn.ReLU(True), torch.nn.Linear(16, 4)
    ).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.003)
    x = to_device(normal(random, random.integers(8, 64), 8), device)
    labels, losses = x[:, :4].argmax(1), []
    for _ in range(4):
        optimizer.zero_grad()
        losses.append(F.cross_entropy(model(x), labels))
        losses[-1].backward()
        optimizer.step()
    assert losses[-1].item() < losses[0].item()


#: For each device a leaf that all threads add to, and whose `grad` they drop.
leaves = {}


def shared_gradients(device, random):
    leaf = leaves.setdefault(device, torch.ones(5000, device=device, requires_grad=True))
    own = torch.full_like(leaf, 3, requires_grad=True)
    with leaf.register_hook(lambda gradient: gradient * 2):
        (leaf * own).sum().backward()
    check(own.grad, np.ones(5000), 0)
    leaf.grad = None


def gated(x):
    return (x * x.sigmoid()).cumsum(1) @ x.T + x.square().sum()


compiled_gated = torch.compile(gated)


def compiled(device, random):
    """One function serves all threads and many shapes. Another lives for one round."""
    array = normal(random, random.integers(2, 30), 16)
    expected = (array / (1 + np.exp(-array))).cumsum(1) @ array.T + np.square(array).sum()
    x = to_device(array, device)
    for function in (compiled_gated, torch.compile(gated)):
        for _ in range(5):
            check(function(x), expected)


def streams(device, random):
    module, array = getattr(torch, device), normal(random, random.integers(1000, 100_000))
    side, done = module.Stream(), module.Event(enable_timing=True)
    host = torch.from_numpy(array).pin_memory()
    with module.stream(side):
        x = host.to(device, non_blocking=True) * 2
        done.record()
    module.current_stream().wait_event(done)
    x.record_stream(module.current_stream())
    check(x + 1, array * 2 + 1)


def files(device, random):
    array = normal(random, *random.integers(1, 100, 2))
    state = {"weight": to_device(array, device)}
    suffix = str(random.choice([".pt", ".npz", ".safetensors"]))
    # Not with pathlib, whose names Python 3.12 keeps for ever.
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/a{suffix}"
        torch.save(state, path)
        check(torch.load(path, map_location=device)["weight"], array, 0)
        with open(path, "rb") as file, pytest.raises((RuntimeError, ValueError)):
            torch.load(io.BytesIO(file.read()[:-30]))


def errors(device, random):
    x = torch.ones(random.choice([6, 140]), 1, device=device, requires_grad=True)
    with pytest.raises(torch.linalg.LinAlgError):
        torch.linalg.solve(x.expand(-1, len(x)), x)
    with pytest.raises(RuntimeError, match="shape"):
        x @ x
    x.register_hook(lambda _: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        x.exp().sum().backward()
    # Rarely, since it empties the cache, whose growth should show.
    if random.random() < 0.001:
        with pytest.raises(torch.OutOfMemoryError):
            torch.empty(1 << 50, device=device)


def random_numbers(device, random):
    count = int(random.integers(5000, 50_000))
    assert abs(torch.rand(count, device=device).mean().item() - 0.5) < 0.05
    check(torch.randperm(count // 50, device=device).sort().values, np.arange(count // 50), 0)


WORKLOADS = [
    operators, selections, linear_algebra, transforms, images, sparse, training, shared_gradients,
    compiled, streams, files, errors, random_numbers,
]  # fmt: skip
