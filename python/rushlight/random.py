"""The default generators of random numbers."""

import contextlib
import copyreg
from collections.abc import Iterable, Iterator
from typing import SupportsInt

from rushlight import _C, _devices
from rushlight._C import Generator as Generator
from rushlight._C import Tensor

default_generator = _C._default_generator(_C.device("cpu"))


def manual_seed(seed: SupportsInt) -> Generator:
    """Seeds every device, and returns the CPU's generator. A negative seed counts from 2**64."""
    _C._manual_seed(int(seed))
    return default_generator


def seed() -> int:
    """Gives every device a seed from the system, and returns it."""
    return manual_seed(default_generator.seed()).initial_seed()


def initial_seed() -> int:
    """The seed that the CPU's random numbers started from."""
    return default_generator.initial_seed()


def get_rng_state() -> Tensor:
    """The state of the CPU's generator, as a tensor of bytes."""
    return default_generator.get_state()


def set_rng_state(new_state: Tensor) -> None:
    """Takes the CPU's generator to a state that `get_rng_state` gave."""
    default_generator.set_state(new_state)


@contextlib.contextmanager
def fork_rng(
    devices: Iterable[_devices.Device] | None = None,
    enabled: bool = True,
    *,
    device_type: str | None = None,
) -> Iterator[None]:
    """Puts the generators of the CPU and of `devices`, or of all GPUs, back when the block ends."""
    generators = [default_generator, *_gpu_generators(devices, device_type)] if enabled else []
    states = [generator.get_state() for generator in generators]
    try:
        yield
    finally:
        for generator, state in zip(generators, states, strict=True):
            generator.set_state(state)


def _gpu_generators(devices: Iterable[_devices.Device] | None, kind: str | None) -> list[Generator]:
    if devices is None:
        kinds = ("cuda", "vulkan") if kind is None else (_C.device(kind).type,)
        return [each for name in kinds for each in getattr(_devices, name).default_generators]
    # As elsewhere, an index alone stands for the kind of GPU that there is.
    default = _C.device(kind or _C.device(0).type)
    return [
        _C._default_generator(
            _C.device(each) if kind is None and each is not None else _C._device_of(default, each)
        )
        for each in devices
    ]


def _restored(device: _C.device, state: Tensor) -> Generator:
    return Generator(device).set_state(state)


copyreg.pickle(Generator, lambda generator: (_restored, (generator.device, generator.get_state())))
