"""Generators, their saved states, and the default ones."""

import contextlib
import copy
import pickle
import struct
from concurrent.futures import ThreadPoolExecutor

import pytest

import rushlight as torch


def draw(device, generator=None):
    return torch.rand(5, device=device, generator=generator).tolist()


def test_a_generator_is_independent_of_the_default_one(device):
    assert torch.manual_seed(3) is torch.default_generator
    generator = torch.Generator(device)
    assert generator.manual_seed(3) is generator
    first = draw(device, generator)
    assert draw(device, generator) != first
    assert draw(device) == first


@pytest.mark.parametrize(
    "call",
    [
        lambda x, g: torch.randn(9, generator=g),
        lambda x, g: torch.randint(1000, (9,), generator=g),
        lambda x, g: torch.randperm(9, generator=g),
        lambda x, g: torch.rand_like(x, generator=g),
        lambda x, g: torch.randn_like(x, generator=g),
        lambda x, g: torch.randint_like(x, 1000, generator=g),
        lambda x, g: torch.normal(x, x, generator=g),
        lambda x, g: torch.normal(x, generator=g),
        lambda x, g: torch.normal(0, x, generator=g),
        lambda x, g: torch.normal(0, 1, (9,), generator=g),
        lambda x, g: torch.poisson(x, g),
        lambda x, g: torch.binomial(x * 9, x, g),
        lambda x, g: x.bernoulli(generator=g),
        lambda x, g: x.bernoulli(0.5, generator=g),
        lambda x, g: x.bernoulli_(x, generator=g),
        lambda x, g: x.multinomial(9, generator=g),
        lambda x, g: x.multinomial(9, True, generator=g),
        lambda x, g: x.random_(generator=g),
        lambda x, g: x.log_normal_(generator=g),
        lambda x, g: x.exponential_(generator=g),
        lambda x, g: x.cauchy_(generator=g),
        lambda x, g: x.geometric_(0.1, generator=g),
    ],
)
def test_every_operator_draws_from_the_generator_given(call):
    untouched = torch.get_rng_state().tolist()
    results = [
        call(torch.full((64,), 0.5), torch.Generator().manual_seed(seed)).tolist()
        for seed in (1, 1, 2)
    ]
    assert results[0] == results[1] != results[2]
    assert torch.get_rng_state().tolist() == untouched


def test_a_state_has_the_documented_format_and_suits_any_device(device):
    source = torch.Generator().manual_seed(-2)
    draw("cpu", source)
    state = source.get_state()
    assert bytes(state.tolist()) == struct.pack("<4sIQQ", b"Phlx", 1, 2**64 - 2, 2)
    assert source.get_offset() == 8
    restored = torch.Generator(device).set_state(state)
    skipped = torch.Generator(device).manual_seed(-2).set_offset(8)
    assert draw(device, restored) == draw(device, skipped) == draw("cpu", source)


def test_a_bad_state_is_refused_and_changes_nothing():
    generator = torch.Generator().manual_seed(5)
    state = generator.get_state()
    newer = state.clone()
    newer[4] = 2
    for bad, message in ((newer, "version 2"), (state[:-1], "23 bytes"), (state * 0, "no state")):
        with pytest.raises(RuntimeError, match=message):
            generator.set_state(bad)
    with pytest.raises(TypeError, match="uint8"):
        generator.set_state(state.to(torch.int64))
    with pytest.raises(RuntimeError, match="multiple of 4"):
        generator.set_offset(2)
    with pytest.raises(RuntimeError, match="integer"):
        generator.manual_seed(1.5)
    assert generator.get_state().tolist() == state.tolist()


@pytest.mark.parametrize(
    "duplicate",
    [torch.Generator.clone_state, copy.deepcopy, lambda g: pickle.loads(pickle.dumps(g))],
)
def test_a_copy_goes_on_by_itself(device, duplicate):
    generator = torch.Generator(device)
    draw(device, generator)
    twin = duplicate(generator)
    assert twin.device == generator.device
    assert draw(device, twin) == draw(device, generator)


def test_a_generator_serves_only_its_type_of_device(device):
    generator = torch.Generator(device)
    assert torch.rand(2, device="meta", generator=generator).shape == (2,)
    if device != "cpu":
        with pytest.raises(RuntimeError, match=f"generator is for {device}"):
            torch.empty(0).uniform_(generator=generator)


def test_device_modules_seed_and_restore_their_own_generators(device):
    module = getattr(torch, torch.device(device).type)
    torch.manual_seed(1)
    module.manual_seed_all(7)
    assert (module.initial_seed(), torch.initial_seed()) == (7, 7 if device == "cpu" else 1)
    states = module.get_rng_state_all()
    first = draw(device)
    module.set_rng_state_all(states)
    assert draw(device) == first
    assert torch.seed() == module.initial_seed() != torch.seed()


@pytest.mark.parametrize("listed", [False, True])
def test_fork_rng_restores_even_after_an_error(device, listed):
    torch.manual_seed(4)
    with contextlib.suppress(KeyError), torch.random.fork_rng([device] if listed else None):
        inside = draw(device)
        torch.manual_seed(5)
        raise KeyError
    assert draw(device) == inside


def test_threads_never_draw_the_same_numbers():
    generator = torch.Generator()
    with ThreadPoolExecutor(4) as pool:
        parts = pool.map(lambda _: torch.randint(2**62, (3000,), generator=generator), range(40))
        assert len({value for part in parts for value in part.tolist()}) == 40 * 3000
