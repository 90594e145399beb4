"""`torch.accelerator.random`: the generators of the GPU that there is."""

from rushlight._C import Tensor
from rushlight._devices import Device
from rushlight.accelerator import _module


def initial_seed(device: Device = None, /) -> int:
    """The seed that the GPU's random numbers started from."""
    return _module()._generator(device).initial_seed()


def get_rng_state(device: Device = None, /) -> Tensor:
    """As `cuda.get_rng_state`."""
    return _module().get_rng_state(device)


def get_rng_state_all() -> list[Tensor]:
    """`get_rng_state` of each GPU."""
    return _module().get_rng_state_all()
