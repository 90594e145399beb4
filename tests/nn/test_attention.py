"""`scaled_dot_product_attention` on each route, against its formulas in NumPy."""

from dataclasses import dataclass

import numpy as np
import pytest

import rushlight as torch
from rushlight.nn.attention import SDPBackend, sdpa_kernel
from rushlight.nn.attention.bias import causal_lower_right, causal_upper_left
from rushlight.nn.functional import scaled_dot_product_attention as attention
from support import peak_bytes, require, to_device, to_doubles, to_numpy

TOLERANCES = {"float64": 1e-13, "float32": 3e-6, "float16": 2e-3, "bfloat16": 2e-2}


def sum_to(array, shape):
    array = array.sum(tuple(range(array.ndim - len(shape))))
    return array.sum(tuple(i for i, size in enumerate(shape) if size == 1), keepdims=True)


def reference(query, key, value, bias, gradient, factors=1, scale=None):
    """The result, and the gradients of the first four arguments."""
    scale = query.shape[-1] ** -0.5 if scale is None else scale
    scores = query @ key.mT * scale + bias
    peak = scores.max(-1, keepdims=True)
    powers = np.exp(scores - np.where(np.isneginf(peak), 0, peak))
    weights = powers / np.maximum(powers.sum(-1, keepdims=True), 1)
    terms = weights * factors * (gradient @ value.mT)
    slopes = terms - weights * terms.sum(-1, keepdims=True)
    kept = weights * factors
    gradients = [slopes @ key * scale, slopes.mT @ query * scale, kept.mT @ gradient, slopes]
    return [kept @ value, *map(sum_to, gradients, map(np.shape, (query, key, value, bias)))]


def assert_near(tensors, arrays, dtype):
    for index, (tensor, array) in enumerate(zip(tensors, arrays, strict=False)):
        bound = TOLERANCES[dtype] * max(np.abs(array).max(), 1)
        np.testing.assert_allclose(to_doubles(tensor), array, 0, bound, err_msg=f"result {index}")


def dropout_factors(shape, probability, device):
    """Those of the next call: with equal scores and unit values, the result is the weights."""
    state = torch.get_device_module(device).get_rng_state()
    *batch, queries, keys = shape
    zeros = torch.zeros(*batch, max(queries, keys), 4, device=device)
    unit = torch.eye(keys, device=device)
    weights = attention(zeros[..., :queries, :], zeros[..., :keys, :], unit, dropout_p=probability)
    torch.get_device_module(device).set_rng_state(state)
    return (to_doubles(weights) != 0) / (1 - probability)


@dataclass
class Case:
    queries: int
    keys: int
    sizes: tuple = (16, 16)
    dtype: str = "float32"
    batch: tuple = (2,)
    key_batch: tuple | None = None
    causal: bool = False
    mask: tuple | None = None  # Its dtype and shape.
    dropout: float = 0
    scale: float | None = None
    backward: bool = True

    def check(self, device):
        random = np.random.default_rng(0)

        def draw(*shape, dtype=self.dtype):
            values = to_device(random.standard_normal(shape, dtype=np.float32), device)
            return values > -0.5 if dtype == "bool" else values.to(require(device, dtype))

        key_batch = self.batch if self.key_batch is None else self.key_batch
        batch = np.broadcast_shapes(self.batch, key_batch)
        inputs = [
            draw(*self.batch, self.queries, self.sizes[0]),
            draw(*key_batch, self.keys, self.sizes[0]),
            draw(*key_batch, self.keys, self.sizes[1]),
        ]
        gradient = draw(*batch, self.queries, self.sizes[1])
        arrays = [*map(to_doubles, inputs), np.zeros(())]
        mask = self.mask and draw(*self.mask[1], dtype=self.mask[0])
        if self.causal:
            arrays[3] = np.where(np.tri(self.queries, self.keys), 0, -np.inf)
        elif self.mask and self.mask[0] == "bool":
            arrays[3] = np.where(to_numpy(mask), 0, -np.inf)
        elif self.mask:
            arrays[3] = to_doubles(mask)
            inputs.append(mask)
        shape = (*batch, self.queries, self.keys)
        factors = dropout_factors(shape, self.dropout, device) if self.dropout else 1

        for tensor in inputs:
            tensor.requires_grad_(self.backward)
        results = [attention(*inputs[:3], mask, self.dropout, self.causal, scale=self.scale)]
        if self.backward:
            results += torch.autograd.grad(results[0], inputs, gradient)
        expected = reference(*arrays, to_doubles(gradient), factors, self.scale)
        assert_near(results, expected, self.dtype)


# These share few kernels, since lavapipe takes seconds to compile each.
CASES = {
    "whole tiles": Case(64, 64),
    "causal and wide": Case(130, 300, causal=True),
    "causal and tall": Case(300, 130, causal=True, scale=-0.3),
    "keys in parts": Case(40, 700, batch=()),
    "queries in parts": Case(700, 40, batch=(1,)),
    "four batch dimensions": Case(70, 70, batch=(2, 1, 3, 2), key_batch=(4, 1, 2)),
    "mask and dropout": Case(30, 32, mask=("float32", (30, 32)), dropout=0.3),
    "prompt": Case(100, 600, causal=True, backward=False),
    "one key": Case(1, 1, (64, 64), backward=False),
    "token": Case(1, 1000, (64, 64), batch=(1, 3), backward=False),
    "token in parts": Case(1, 5000, (64, 64), batch=(), backward=False),
    "causal tokens": Case(3, 90, (64, 64), batch=(), causal=True, backward=False),
    "shared cache": Case(1, 90, (64, 64), batch=(2, 2), key_batch=(2, 1), backward=False),
    "padded token": Case(1, 300, (40, 136), "bfloat16", mask=("bool", (2, 1, 300)), backward=False),
    "double tokens": Case(2, 33, (6, 10), "float64", mask=("float32", (33,)), backward=False),
}

MORE_CASES = {
    "half": Case(70, 70, (64, 64), "float16", causal=True),
    "dropout in many blocks": Case(150, 300, mask=("float32", (150, 300)), dropout=0.3),
    "key bias": Case(9, 270, (5, 70), "float64", batch=(), mask=("float64", (1, 270))),
    "key bias in parts": Case(270, 9, (70, 5), "float64", batch=(), mask=("float64", (9,))),
    "query bias": Case(50, 70, mask=("float32", (2, 50, 1))),
    "padding": Case(100, 90, (40, 24), "bfloat16", mask=("bool", (2, 1, 90))),
    "half dropout": Case(100, 290, (128, 128), "bfloat16", batch=(), causal=True, dropout=0.2),
    "float mask": Case(290, 100, (80, 96), "float16", batch=(), mask=("float32", (290, 100))),
    "odd halves": Case(33, 65, (7, 3), "float16", mask=("float16", (65,))),
    "single numbers": Case(1, 1, (1, 1), dropout=0.5),
    "wide": Case(70, 80, (200, 136), causal=True),
    "wide halves": Case(70, 80, (256, 256), "bfloat16"),
    "uneven halves": Case(70, 80, (72, 232), "float16", causal=True, dropout=0.1),
    "five batch dimensions": Case(20, 30, dtype="float64", batch=(2, 3, 2, 2, 3), dropout=0.5),
    "many keys": Case(3, 100_000),
    "many queries": Case(100_000, 3),
    "long cache": Case(1, 40_000, (128, 128), "float16", batch=(), backward=False),
    "many shared caches": Case(
        1, 100, (64, 64), "float16", batch=(30, 16), key_batch=(30, 1), backward=False
    ),
    "odd token": Case(1, 70, (7, 9), backward=False),
    "wide token": Case(1, 70, (256, 256), backward=False),
    "wider token": Case(1, 70, (600, 520), backward=False),
}


@pytest.mark.parametrize("name", CASES)
def test_route(device, name):
    CASES[name].check(device)


@pytest.mark.parametrize("name", MORE_CASES)
def test_more_routes_on_the_cpu(name):
    MORE_CASES[name].check("cpu")


@pytest.mark.sweep
@pytest.mark.parametrize("name", MORE_CASES)
def test_more_routes(device, name):
    MORE_CASES[name].check(device)


def normal(device, *shape, grad=False):
    random = np.random.default_rng(sum(shape))
    return to_device(random.standard_normal(shape, dtype=np.float32), device).requires_grad_(grad)


@pytest.mark.parametrize("backward", [False, pytest.param(True, marks=pytest.mark.sweep)])
def test_extreme_masks(device, backward):
    """Rows are hidden wholly, but for the last block, or by a number that swallows their scores."""
    lowest = np.finfo(np.float32).min
    bias = np.zeros((40, 300), np.float32)
    bias[0], bias[1, :-1], bias[2], bias[3, 1:] = -np.inf, -np.inf, lowest, lowest
    inputs = [normal(device, 2, rows, 16, grad=True) for rows in (40, 300, 300)]
    gradient = normal(device, 2, 40, 16) + 1
    out = attention(*inputs, to_device(bias.T, device).T)
    expected = reference(*map(to_doubles, inputs), bias, to_doubles(gradient))
    gradients = torch.autograd.grad(out, inputs, gradient) if backward else ()
    assert_near([out, *gradients], expected, "float32")
    assert not out[:, 0].any()


@pytest.mark.parametrize("queries", [1, 40])
def test_nan_reaches_only_the_queries_that_meet_it(device, queries):
    query, key = normal(device, 2, queries, 16), normal(device, 2, 90, 16)
    query[0, 0, 3] = float("nan")
    expected = np.zeros((2, queries, 16), bool)
    expected[0, 0] = True
    assert (to_numpy(attention(query, key, key).isnan()) == expected).all()


def check_filled_cache(device, queries, kind):
    """Each head and query sees another count of keys: none, all, and those around a block's end."""
    query, key, value = (normal(device, 6, count, 16) for count in (queries, 2100, 2100))
    counts = np.array([0, 1, 255, 257, 2049, 2100])[:, None, None] - np.arange(queries)[:, None] % 3
    bias = np.where(np.arange(2100) < counts, 0, -np.inf).astype(np.float32)
    result = attention(query, key, value, to_device(bias == 0 if kind == "bool" else bias, device))
    arrays = [to_doubles(tensor) for tensor in (query, key, value)]
    assert_near([result], reference(*arrays, bias, to_doubles(result)), "float32")


@pytest.mark.parametrize(("queries", "kind"), [(1, "bool"), (2, "float32")])
def test_decoding_with_a_mask_that_hides_the_end_of_a_cache(device, queries, kind):
    check_filled_cache(device, queries, kind)


def test_blocks_that_a_mask_hides_on_the_cpu():
    check_filled_cache("cpu", 70, "bool")


def test_packed_heads_are_read_in_place_and_the_result_follows_them(device):
    packed = normal(device, 2, 70, 3, 4, 16, grad=True)
    inputs = packed.permute(2, 0, 3, 1, 4).unbind()
    out = attention(*inputs)
    gradient = normal(device, 2, 4, 16, 70).mT
    gradients = torch.autograd.grad(out, inputs, gradient)
    expected = reference(*map(to_doubles, inputs), np.zeros(()), to_doubles(gradient))
    assert_near([out, *gradients], expected, "float32")
    assert all(tensor.transpose(1, 2).is_contiguous() for tensor in (out, *gradients))


@pytest.mark.parametrize(("key_heads", "value_heads"), [(2, 2), (1, 3), (2, 3), (6, 6)])
def test_grouped_queries(device, key_heads, value_heads):
    inputs = [normal(device, 2, heads, 40, 16, grad=True) for heads in (6, key_heads, value_heads)]
    mask, gradient = normal(device, 6, 1, 40), normal(device, 2, 6, 40, 16) + 1
    out = attention(*inputs, enable_gqa=True)
    repeated = [np.repeat(to_doubles(x), 6 // x.shape[1], 1) for x in inputs]
    masked = reference(*repeated, to_doubles(mask), to_doubles(gradient))
    assert_near([attention(*inputs, mask, enable_gqa=True)], masked, "float32")
    expected = reference(*repeated, np.zeros(()), to_doubles(gradient))
    for i, x in enumerate(inputs, 1):
        expected[i] = expected[i].reshape(2, x.shape[1], -1, 40, 16).sum(2)
    assert_near([out, *torch.autograd.grad(out, inputs, gradient)], expected, "float32")


@pytest.mark.parametrize(("queries", "keys"), [(40, 150), (150, 40)])
def test_causal_bias(device, queries, keys):
    inputs = [normal(device, 2, rows, 16, grad=True) for rows in (queries, keys, keys)]
    gradient = normal(device, 2, queries, 16) + 1
    for make, diagonal in (causal_upper_left, 0), (causal_lower_right, keys - queries):
        with sdpa_kernel(SDPBackend.MATH):
            out = attention(*inputs, make(queries, keys))
        bias = np.where(np.tri(queries, keys, diagonal), 0, -np.inf)
        expected = reference(*map(to_doubles, inputs), bias, to_doubles(gradient))
        assert_near([out, *torch.autograd.grad(out, inputs, gradient)], expected, "float32")


def test_dropout_is_fair_and_the_same_on_every_device(device):
    torch.manual_seed(1)
    kept = dropout_factors((7, 9, 30, 32), 0.3, device) != 0
    assert (kept == (dropout_factors((7, 9, 30, 32), 0.3, "cpu") != 0)).all()
    assert abs(kept.mean() - 0.7) < 0.01
    for axis, distance in [(0, 1), (1, 1), (2, 1), (2, 8), (2, 16), (3, 1), (3, 8), (3, 16)]:
        assert abs((kept == np.roll(kept, distance, axis)).mean() - 0.58) < 0.015
    x = normal(device, 2, 30, 4)
    assert not torch.equal(attention(x, x, x, dropout_p=0.3), attention(x, x, x, dropout_p=0.3))
    assert not attention(x, x, x, dropout_p=1).any()


@pytest.mark.parametrize("options", [{"is_causal": True}, {"dropout_p": 0.4}, {"masked": True}])
def test_second_derivative(options):
    options = dict(options)
    shapes = [(2, 3, 2), (18, 2), (18, 1), (3, 18)][: 3 + options.pop("masked", False)]
    inputs = [normal("cpu", *shape).double().requires_grad_() for shape in shapes]

    def function(*arguments):
        torch.manual_seed(0)
        return attention(*arguments, **options)

    fused, recorded = (
        torch.autograd.grad(function(*inputs).square().sum(), inputs, create_graph=records)
        for records in (False, True)
    )
    torch.testing.assert_close(fused, recorded)
    assert torch.autograd.gradgradcheck(function, inputs)


def test_memory_is_linear():
    x = normal("cpu", 4096, 8, grad=True)
    bias = normal("cpu", 4096, grad=True)
    assert peak_bytes("cpu", lambda: attention(x, x, x, bias, 0.1).sum().backward()) < 4096 * 4096


@pytest.mark.parametrize("empty", range(5))
def test_empty(device, empty):
    batch, queries, keys, head_size, value_size = (0 if i == empty else 2 for i in range(5))
    shapes = [(batch, queries, head_size), (batch, keys, head_size), (batch, keys, value_size)]
    inputs = [torch.ones(shape, device=device, requires_grad=True) for shape in shapes]
    out = attention(*inputs, is_causal=True)
    assert torch.equal(out, torch.full((batch, queries, value_size), keys / 2, device=device))
    assert [x.shape for x in torch.autograd.grad(out.sum(), inputs)] == shapes


def test_meta():
    x = torch.empty(2, 5, 3, 8, device="meta", requires_grad=True).transpose(1, 2)
    out = attention(x, x, x, dropout_p=0.5)
    assert out.stride() == x.stride()
    assert torch.autograd.grad(out.sum(), x)[0].shape == x.shape


X = torch.ones(4, 3, 8)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: attention(X[0, 0], X, X), "query has shape .8.; expected at least 2"),
        (lambda: attention(X, X.double(), X), "key has dtype float64"),
        (lambda: attention(*[X.long()] * 3), "query has dtype int64"),
        (lambda: attention(X, X[..., :5], X), "expected 8 columns"),
        (lambda: attention(X, X, X[:, :2]), "expected 3 rows"),
        (lambda: attention(X, X[:2], X[:2]), "to broadcast"),
        (lambda: attention(X, X[:3], X[:3], enable_gqa=True), "key has 3 heads"),
        (lambda: attention(X, X[:2], X[:2], X[:2, :, :3], enable_gqa=True), "1 or 4 heads"),
        (lambda: attention(X, X, X, X), "attn_mask has shape"),
        (lambda: attention(X, X, X, X[..., :3].int()), "attn_mask has dtype int32"),
        (lambda: attention(X, X, X, X[..., :3].to("meta")), "attn_mask is on meta"),
        (lambda: attention(X, X, X, X[..., :3], is_causal=True), "at most one"),
        (lambda: attention(X, X, X, causal_lower_right(3, 4)), "the lengths 3 and 3"),
        (lambda: attention(X, X, X, dropout_p=1.5), "dropout_p is 1.5"),
        (lambda: attention(X, *[X[0, :1].expand(2**30, 8)] * 2), "expected fewer than"),
    ],
)
def test_errors(call, message):
    with pytest.raises(RuntimeError, match=message):
        call()
