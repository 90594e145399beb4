"""What the layers of all norms share."""

from rushlight import _C
from rushlight._C.functions import empty
from rushlight.nn import init
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.types import Device


class AffineNorm(Module):
    """A norm that may be followed by a `weight` and a `bias`."""

    weight: Parameter | None
    bias: Parameter | None

    def _add_parameters(
        self, shape: tuple[int, ...], device: Device, dtype: _C.dtype | None, **wanted: bool
    ) -> None:
        for name, is_wanted in wanted.items():
            value = Parameter(empty(shape, device=device, dtype=dtype)) if is_wanted else None
            self.register_parameter(name, value)

    def reset_parameters(self) -> None:
        """Sets the weight to one and the bias to zero."""
        for name, value in (("weight", 1), ("bias", 0)):
            if (parameter := getattr(self, name, None)) is not None:
                init.constant_(parameter, value)
