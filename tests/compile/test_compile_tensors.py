"""A compiled function treats tensors as the function does."""

import pytest
from compiling import NO_FALLBACK, assert_notices, eager_results, ramp, replayed, retraced

import rushlight as torch
from rushlight.compiler import CompileWarning, stats
from rushlight.nn import functional as F
from rushlight.testing import assert_close

pytestmark = NO_FALLBACK

VARIANTS = {
    "shape": lambda x: x[:2].clone(),
    "rank": lambda x: x[None],
    "strides": lambda x: x.t(),
    "broadcast": lambda x: x[0].expand(3, 3),
    "dtype": lambda x: x.int(),
    "requires_grad": lambda x: x.clone().requires_grad_(),
    "empty": lambda x: x[:0],
}


@pytest.mark.parametrize("vary", VARIANTS.values(), ids=VARIANTS)
def test_another_kind_of_argument_has_its_own_trace(vary, device):
    def function(x):
        return (x * 2 + 1).sum(-1)

    compiled, x = torch.compile(function), ramp(device, 3, 3)
    compiled(x)
    assert_close(retraced(compiled, vary(x)), function(vary(x)))
    for given in (x + 1, vary(x + 1)):
        result = replayed(compiled, given)
        assert_close(result, function(given))
        assert result.requires_grad == given.requires_grad


def test_another_device_has_its_own_trace(device):
    compiled = torch.compile(lambda x: x * 2 + 1)
    assert compiled(ramp("meta")).is_meta
    assert_close(retraced(compiled, ramp(device)), ramp(device) * 2 + 1)


def test_an_argument_may_start_anywhere(device):
    compiled, rows = torch.compile(lambda x: x[1:] * 2), ramp(device, 4, 3)
    assert [compiled(row).tolist() for row in rows] == (rows[:, 1:] * 2).tolist()


def test_a_lazy_conjugate_is_noticed(device):
    compiled, x = torch.compile(lambda x: x * 2), ramp(device) * 1j
    for given in (x, x.conj(), x, x.conj()):
        assert_close(compiled(given), given * 2)


def test_modes_are_guarded(device):
    weight = ramp(device, 3, 3).requires_grad_()
    compiled, x = torch.compile(lambda x: x @ weight), ramp(device, 2, 3)
    for _ in range(2):
        assert compiled(x).requires_grad
        with torch.no_grad():
            assert not compiled(x).requires_grad
        for dtype in (torch.bfloat16, torch.float16):
            with torch.autocast(device, dtype):
                assert compiled(x).dtype is dtype
    assert stats(compiled)[:3] == (4, 4, 0)


def test_defaults_are_guarded():
    try:
        assert_notices(lambda: torch.ones(2), lambda: torch.set_default_dtype(torch.float64))
    finally:
        torch.set_default_dtype(torch.float32)
    compiled = torch.compile(lambda: torch.ones(2))
    compiled()
    with torch.device("meta"):
        assert compiled().is_meta


def test_inference_mode_is_told_from_no_grad():
    compiled = torch.compile(lambda x: x + torch.is_inference_mode_enabled())
    for mode, first in ((torch.no_grad, 1), (torch.inference_mode, 2)) * 2:
        with mode():
            assert compiled(ramp())[0] == first


def test_a_captured_tensor_is_read_in_each_call(device):
    weight, gain = ramp(device), torch.tensor(2.0)
    compiled, x = torch.compile(lambda x: x * weight * gain), ramp(device)
    compiled(x)
    weight.add_(1)
    gain.fill_(3)
    assert replayed(compiled, x).tolist() == [6, 18, 36]
    weight.data = -x
    assert compiled(x).tolist() == [-3, -12, -27]
    weight.data = ramp(device, 1).int()
    assert compiled(x).tolist() == [3, 6, 9]


def test_a_parameter_is_frozen_and_thawed(device):
    weight = ramp(device)
    compiled = torch.compile(lambda x: x * weight)
    for wanted in (False, True, False, True):
        weight.requires_grad_(wanted)
        assert compiled(ramp(device)).requires_grad == wanted


def test_an_argument_is_changed_in_place(device):
    compiled = torch.compile(lambda x: x.mul_(2)[1:].add_(1))
    compiled(ramp(device))
    x = ramp(device)
    version = x._version
    result = replayed(compiled, x)
    assert (x.tolist(), x._version > version) == ([2, 5, 7], True)
    result.zero_()
    assert x.tolist() == [2, 0, 0]


def test_an_argument_is_returned_itself(device):
    compiled = torch.compile(lambda x: (x, x.add_(1), x.contiguous()))
    for x in (ramp(device), ramp(device)):
        assert all(result is x for result in compiled(x))


ALIASES = {
    "apart": lambda base: (base[:4], base[4:].clone()),
    "same": lambda base: (base[:4],) * 2,
    "equal views": lambda base: (base[:4], base[:4]),
    "disjoint": lambda base: (base[:4], base[4:]),
    "shifted": lambda base: (base[:4], base[1:5]),
    "shifted back": lambda base: (base[2:6], base[:4]),
}


def test_aliased_arguments_see_each_others_writes(device):
    def function(a, b):
        before = b + 1
        a.mul_(2)
        return before * b + a

    compiled = torch.compile(function)
    for split in [*ALIASES.values()] * 2:
        ours, theirs = ramp(device, 8), ramp(device, 8)
        assert_close((compiled(*split(ours)), ours), (function(*split(theirs)), theirs))
    assert stats(compiled).replays >= len(ALIASES)


def test_an_argument_may_be_a_captured_tensor(device):
    total = ramp(device)
    compiled = torch.compile(lambda x: total.add_(1) * x)
    assert compiled(ramp(device)).tolist() == [2, 6, 12]
    assert compiled(total).tolist() == [9, 16, 25]
    assert compiled(ramp(device)).tolist() == [4, 10, 18]


def test_a_later_call_leaves_earlier_results_alone(device):
    compiled = torch.compile(lambda x: (x * 2, (x + 1)[1:], torch.ones(2, device=x.device)))
    results = [compiled(ramp(device) * step) for step in range(6)]
    results[-1][2].zero_()
    results.append(replayed(compiled, ramp(device) * 6))
    for step, (doubled, tail, _) in enumerate(results):
        assert_close((doubled, tail), (ramp(device) * step * 2, ramp(device)[1:] * step + 1))
    assert [ones.sum().item() for *_, ones in results] == [2, 2, 2, 2, 2, 0, 2]


def test_a_result_may_be_the_next_argument(device):
    compiled, x = torch.compile(lambda x: x.flip(0) * 2 + x), ramp(device)
    for _ in range(4):
        x = compiled(x)
    assert x.tolist() == [161, 162, 163]


DRAWS = {
    "dropout": lambda x: F.dropout(x * 2, 0.3) + 1,
    "twice": lambda x: torch.rand_like(x) - torch.rand_like(x),
    "unused": lambda x: (torch.randn_like(x), x + torch.randn_like(x))[1],
    "in place": lambda x: x.clone().uniform_().mul_(x).bernoulli_(0.5),
    "integers": lambda x: x[torch.randint(len(x), (9,), device=x.device)],
    "permutation": lambda x: x[torch.randperm(len(x), device=x.device)],
    "multinomial": lambda x: torch.multinomial(x, 3),
}


@pytest.mark.parametrize("name", DRAWS)
def test_random_numbers_are_those_of_eager_mode(name, device):
    def draws(function):
        torch.manual_seed(1)
        return [(function(ramp(device, 37)), torch.rand(2, device=device)) for _ in range(4)]

    compiled = torch.compile(DRAWS[name])
    assert_close(draws(compiled), draws(DRAWS[name]))
    assert stats(compiled).replays == 3


def test_a_function_that_seeds_runs_eagerly(device):
    compiled = torch.compile(lambda x: (torch.manual_seed(3), torch.rand_like(x))[1])
    first, second = eager_results(compiled, "random generator", ramp(device), calls=2)
    assert first.equal(second)


def test_a_generator_of_the_users_goes_on(device):
    def function(generator):
        return torch.randn(5, generator=generator, device=device) * 2

    ours, theirs = (torch.Generator(device).manual_seed(7) for _ in range(2))
    compiled = torch.compile(function)
    assert_close([compiled(ours) for _ in range(3)], [function(theirs) for _ in range(3)])
    assert stats(compiled).replays == 2


READS = {
    "item": lambda x: x * x.sum().item(),
    "branch": lambda x: x * 2 if x.sum() > 7 else -x,
    "tolist": lambda x: x * x.tolist()[0],
    "numpy": lambda x: x * float(x.cpu().numpy()[0]),
    "repr": lambda x: x * len(repr(x * 4)),
    "slice": lambda x: x[: x[0].long()],
    "mask": lambda x: x[x > 2],
    "equal": lambda x: x + torch.equal(x, x.clamp(max=3)),
}


@pytest.mark.parametrize("function", READS.values(), ids=READS)
def test_reading_a_value_runs_eagerly_with_one_warning_that_says_where(function, device):
    compiled, inputs = torch.compile(function), [ramp(device) * step for step in (1, 2, 3)]
    place = f"test_compile_tensors.py:{function.__code__.co_firstlineno}"
    with pytest.warns(CompileWarning, match=place) as caught:
        assert_close([*map(compiled, inputs)], [*map(function, inputs)])
    assert [warning.filename for warning in caught] == [__file__]


def test_a_function_that_keeps_a_tensor_runs_eagerly(device):
    kept = []
    eager_results(torch.compile(lambda x: kept.append(x * 2)), "eagerly", ramp(device))
    assert [each.tolist() for each in kept] == [[2, 4, 6]] * 12


@pytest.mark.parametrize("returned", [lambda y: y, torch.sin], ids=["a result", "saved"])
def test_a_kept_tensor_may_have_other_uses(returned, device):
    layer, weight = torch.nn.Identity(), ramp(device).requires_grad_()

    @torch.compile
    def function(x):
        layer.last = [y := x * weight]
        return returned(y)

    with pytest.warns(CompileWarning, match="(stores|keeps) a tensor"):
        kept = [(function(ramp(device) * step), layer.last[0][0].item())[1] for step in range(6)]
    assert kept == [*range(6)]


def test_the_cache_is_bounded():
    compiled = torch.compile(lambda x, number: x + number)
    with pytest.warns(CompileWarning, match="in most calls"):
        firsts = [compiled(ramp(), number)[0].item() for number in range(300)]
    assert firsts == [*range(1, 301)]
    assert stats(compiled).cached <= 16


def test_a_bad_index_is_still_an_error(device):
    compiled, x = torch.compile(lambda x, index: x[index] * 2), ramp(device)
    compiled(x, torch.tensor([1], device=device))
    with pytest.raises(IndexError, match="7"):
        compiled(x, torch.tensor([7], device=device)).tolist()
    assert replayed(compiled, x, torch.tensor([2], device=device)).tolist() == [6]


def test_dead_and_repeated_work_goes_and_a_chain_is_one_step(device):
    def function(a, b):
        (a - b).exp()
        return torch.sigmoid(a * b + a) * 0.5 + a * b

    compiled, a, b = torch.compile(function), ramp(device, 70), ramp(device, 70).cos()
    compiled(a, b)
    assert_close(replayed(compiled, b, a), function(b, a))
    assert (stats(compiled).recorded_steps, stats(compiled).steps) == (8, 1)
