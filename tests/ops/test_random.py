"""The random operators against SciPy's distributions. Seeds are fixed, so no test is flaky."""

import itertools

import numpy as np
import pytest
from scipy import stats

import rushlight as torch
from support import require, to_numpy

COUNT = 100_003
UNLIKELY = 1e-4


@pytest.fixture(autouse=True)
def _seeded():
    torch.manual_seed(2026)


def assert_counts_fit(counts, probabilities):
    assert stats.chisquare(counts, np.multiply(probabilities, np.sum(counts))).pvalue > UNLIKELY


def assert_follows(values, distribution):
    """A chi-squared test of whole numbers, in bins that also resolve the tails."""
    values = to_numpy(values).astype(np.float64).ravel()
    assert (values == np.floor(values)).all()
    edges = np.unique(distribution.ppf([2e-4, 2e-3, *np.linspace(0.02, 0.98, 25), 0.998, 0.9998]))
    edges = edges[distribution.sf(edges) > 5e-5]
    counts = np.bincount(np.searchsorted(edges, values), minlength=len(edges) + 1)
    assert_counts_fit(counts, np.diff([0, *distribution.cdf(edges), 1]))


CONTINUOUS = [
    ("uniform_", (-2, 5), stats.uniform(-2, 7)),
    ("normal_", (3, 0.5), stats.norm(3, 0.5)),
    ("log_normal_", (0.5, 0.25), stats.lognorm(0.25, scale=np.exp(0.5))),
    ("exponential_", (4,), stats.expon(scale=0.25)),
    ("cauchy_", (1, 2), stats.cauchy(1, 2)),
]


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize(("name", "arguments", "distribution"), CONTINUOUS)
def test_continuous_distributions_are_the_same_everywhere(
    device, dtype, name, arguments, distribution
):
    def draw(where):
        torch.manual_seed(1)
        blank = torch.empty(COUNT, dtype=require(device, dtype), device=where)
        return to_numpy(getattr(blank, name)(*arguments))

    values = draw(device)
    assert stats.kstest(values, distribution.cdf).pvalue > UNLIKELY
    eps = np.finfo(dtype).eps
    np.testing.assert_allclose(values, draw("cpu"), rtol=16 * eps, atol=16 * eps)


def test_small_exponential_numbers_are_finely_drawn(device):
    values = to_numpy(torch.empty(COUNT, device=device).exponential_())
    small = values[values < 1e-3].astype(np.float64)
    assert small.min() > 0
    steps = -np.expm1(-small) * 2**24
    assert stats.kstest(steps % 1, "uniform").pvalue > UNLIKELY


@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16, torch.float32])
@pytest.mark.parametrize(("low", "high"), [(120, 128), (-128, -120), (-1, 0)])
def test_uniform_is_never_rounded_up_to_its_end(device, dtype, low, high):
    values = to_numpy(torch.empty(4 * COUNT, dtype=dtype, device=device).uniform_(low, high))
    assert low <= values.min() < values.max() < high


def test_complex_normal_numbers_share_their_variance(device):
    values = to_numpy(torch.empty(COUNT, dtype=torch.complex64, device=device).normal_(0, 2))
    assert stats.kstest(np.abs(values) ** 2, stats.expon(scale=4).cdf).pvalue > UNLIKELY


def test_normal_takes_tensors_for_either_parameter(device):
    mean = torch.tensor([[-5.0], [7.0]], device=device)
    std = torch.linspace(0.1, 3, COUNT, device=device)
    for standard in (
        (torch.normal(mean, std) - mean) / std,
        (torch.normal(mean.expand(2, COUNT), 2) - mean) / 2,
        (torch.normal(1, std) - 1) / std,
        (torch.normal(1, 3, (COUNT,), device=device) - 1) / 3,
    ):
        assert stats.kstest(to_numpy(standard).ravel(), "norm").pvalue > UNLIKELY


@pytest.mark.parametrize(
    ("low", "high"),
    # Taking a remainder of 32 or of 64 bits would favour the first third of the last two.
    [(0, 3), (-7, 5), (0, 3 * 2**30), (-(2**63), 2**62)],
)
def test_integers_are_equally_likely_in_any_range(device, low, high):
    values = to_numpy(torch.randint(low, high, (COUNT,), device=device))
    offsets = (values - low).astype(np.uint64)
    assert_counts_fit(np.bincount((offsets // ((high - low) // 3)).astype(int)), [1 / 3] * 3)
    assert_counts_fit(np.bincount((offsets % 3).astype(int)), [1 / 3] * 3)
    torch.manual_seed(2026)
    np.testing.assert_array_equal(values, to_numpy(torch.randint(low, high, (COUNT,))))


@pytest.mark.parametrize(
    ("dtype", "arguments", "least", "most"),
    [
        (torch.bool, (), 0, 1),
        (torch.uint8, (), 0, 255),
        (torch.int8, (-128, None), -128, 127),
        (torch.bfloat16, (), 0, 256),
        (torch.bfloat16, (257, 264), 258, 262),
        (torch.int16, (5,), 0, 4),
    ],
)
def test_random_reaches_both_ends_and_no_further(device, dtype, arguments, least, most):
    values = to_numpy(torch.empty(20_000, dtype=dtype, device=device).random_(*arguments))
    assert (values.min(), values.max()) == (least, most)


def test_random_can_set_all_64_bits(device):
    values = to_numpy(torch.empty(COUNT, dtype=torch.int64, device=device).random_(-(2**63), None))
    ones = np.unpackbits(values.view(np.uint8)).reshape(COUNT, 64).sum(0)
    assert np.abs(ones - COUNT / 2).max() < 5 * np.sqrt(COUNT / 4)


@pytest.mark.parametrize(("dtype", "p"), [(torch.float32, 0.3), (torch.int64, 1e-7)])
def test_geometric(device, dtype, p):
    assert_follows(torch.empty(COUNT, dtype=dtype, device=device).geometric_(p), stats.geom(p))


@pytest.mark.parametrize("dtype", [torch.bool, torch.bfloat16])
def test_bernoulli_of_one_probability(device, dtype):
    blank = torch.empty(COUNT, dtype=dtype, device=device)
    assert_follows(blank.bernoulli_(0.001), stats.bernoulli(0.001))
    assert not to_numpy(blank.bernoulli_(0)).any()
    assert to_numpy(blank.bernoulli(1)).all()


def test_bernoulli_of_each_probability(device):
    p = torch.tensor([0, 0.25, 1], dtype=torch.float16, device=device)
    blank = torch.empty(COUNT, 3, dtype=torch.int32, device=device)
    for values in (p.expand(COUNT, 3).bernoulli(), blank.bernoulli_(p)):
        assert_follows(values[:, 1], stats.bernoulli(0.25))
        assert (to_numpy(values)[:, ::2] == [0, 1]).all()


@pytest.mark.parametrize("dtype", ["float32", pytest.param("float64", marks=pytest.mark.sweep)])
def test_poisson(device, dtype):
    rates = [0.01, 3, 9.9, 10, 47.5, 1e6]
    given = torch.tensor([*rates, 0, np.inf], dtype=require(device, dtype), device=device)
    values = torch.poisson(given.expand(COUNT, -1))
    for column, rate in enumerate(rates):
        assert_follows(values[:, column], stats.poisson(rate))
    assert (to_numpy(values)[:, -2:] == [0, np.inf]).all()


def test_binomial(device):
    cases = [(1, 0.5), (7, 0.9), (1e6, 5e-6), (20, 0.5), (300, 0.875), (1e6, 0.25)]
    certain = [(5, 0), (5, 1), (0, 0.5)]
    count, prob = torch.tensor(cases + certain, device=device).T
    values = torch.binomial(count.expand(COUNT, -1), prob)
    for column, (n, p) in enumerate(cases):
        assert_follows(values[:, column], stats.binom(int(n), p))
    assert (to_numpy(values)[:, -3:] == [0, 5, 0]).all()


def test_randperm_gives_every_order_equally_often():
    orders = [tuple(torch.randperm(4).tolist()) for _ in range(4800)]
    counts = [orders.count(order) for order in itertools.permutations(range(4))]
    assert_counts_fit(counts, [1 / 24] * 24)


def test_randperm_is_one_permutation_everywhere(device):
    values = to_numpy(torch.randperm(5003, dtype=torch.int32, device=device))
    np.testing.assert_array_equal(np.sort(values), np.arange(5003, dtype=np.int32), strict=True)
    torch.manual_seed(2026)
    np.testing.assert_array_equal(values, to_numpy(torch.randperm(5003)))


@pytest.mark.parametrize("scale", [1, 5e37])
def test_multinomial_with_replacement(device, scale):
    weights = np.array([[0, 1, 2, 0, 5, 0], [4, 0, 0, 3, 0, 1]])
    given = torch.tensor((weights * scale).tolist(), dtype=torch.float32, device=device)
    for row, drawn in zip(weights, to_numpy(given.multinomial(COUNT, True)), strict=True):
        counts = np.bincount(drawn, minlength=6)
        assert not counts[row == 0].any()
        assert_counts_fit(counts[row > 0], row[row > 0] / 8)


def test_multinomial_without_replacement_draws_in_turn(device):
    p = [0.5, 0.375, 0.125]
    drawn = to_numpy(torch.tensor([*p, 0], device=device).expand(5000, 4).multinomial(2))
    pairs = list(itertools.permutations(range(3), 2))
    counts = [(drawn == pair).all(1).sum() for pair in pairs]
    assert sum(counts) == len(drawn)
    assert_counts_fit(counts, [p[i] * p[j] / (1 - p[i]) for i, j in pairs])


def test_views_are_filled_and_nothing_else(device):
    base = torch.zeros(6, 6, dtype=torch.complex64, device=device)
    base[::2].conj().uniform_(1, 2)
    values = to_numpy(base)
    assert not values[1::2].any()
    assert ((values[::2].real >= 1) & (values[::2].imag <= -1)).all()


def test_filling_cuts_a_tensor_off_from_its_past():
    x = torch.ones(3, requires_grad=True)
    ((x * 2).normal_() + torch.normal(x, 1) + x).sum().backward()
    assert x.grad.tolist() == [1, 1, 1]
    drawn = torch.rand_like(x, requires_grad=True)
    assert (drawn.requires_grad, drawn.is_leaf) == (True, True)
    assert not torch.randn_like(x).requires_grad


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda x: x.uniform_(3, -1), "from <= to"),
        (lambda x: x.uniform_(-3e38, 3e38), "difference"),
        (lambda x: x.normal_(0, -1), "std >= 0"),
        (lambda x: x.log_normal_(0, 0), "std > 0"),
        (lambda x: x.exponential_(0), "lambd > 0"),
        (lambda x: x.cauchy_(0, float("nan")), "sigma > 0"),
        (lambda x: x.geometric_(1), r"in \(0, 1\)"),
        (lambda x: x.bernoulli_(1.5), r"in \[0, 1\]"),
        (lambda x: x.random_(3, 3), "less"),
        (lambda x: x.random_(2**30 + 1, 2**30 + 5), "no integer"),
        (lambda x: x.to(torch.uint8).random_(257), "out of bounds"),
        (lambda x: x.to(torch.uint8).random_(-1, 2), "out of bounds"),
        (lambda x: x.to(torch.int64).normal_(), "int64"),
        (lambda x: x[:1].expand(3).uniform_(), "overlap"),
        (lambda x: torch.randperm(2050, dtype=torch.float16, device=x.device), "2049"),
        (lambda x: x.multinomial(4), "without replacement"),
        # A GPU reports these at the next wait.
        (lambda x: (x + 1).bernoulli(), "probability"),
        (lambda x: torch.normal(x, -x), "negative"),
        (lambda x: torch.poisson(-x), "negative"),
        (lambda x: (x * 0).multinomial(1), "only zeros"),
        (lambda x: (x * float("inf")).multinomial(2), "infinite"),
    ],
)
def test_bad_parameters_are_refused(device, call, message):
    with pytest.raises(RuntimeError, match=message):
        call(torch.ones(3, device=device)).cpu()
