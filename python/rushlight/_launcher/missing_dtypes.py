"""The 8-bit floats, which libraries list and ask for their limits as they are imported."""

from typing import Any

import rushlight
from rushlight import _limits

# The bits after the binary point, the smallest normal number and the largest number.
_FORMATS = {
    "float8_e4m3fn": (3, 2.0**-6, 448.0),
    "float8_e4m3fnuz": (3, 2.0**-7, 240.0),
    "float8_e5m2": (2, 2.0**-14, 57344.0),
    "float8_e5m2fnuz": (2, 2.0**-15, 57344.0),
    "float8_e8m0fnu": (0, 2.0**-127, 2.0**127),
}


class DtypeThatRushlightLacks:
    """No tensor has it. An operator that is given one names this class in its error."""

    itemsize = 1
    is_floating_point = True
    is_complex = False

    def __init__(self, name: str) -> None:
        self._name, self.is_signed = name, not name.endswith("fnu")

    def __repr__(self) -> str:
        return f"torch.{self._name}"


class finfo(_limits.finfo):
    """The limits of a floating-point dtype, also of one that no tensor can have."""

    def __init__(self, type: Any = None) -> None:
        if isinstance(type, DtypeThatRushlightLacks):
            self._describe(type, *_FORMATS[type._name])
            self.min = self.min if type.is_signed else self.tiny
        else:
            super().__init__(type)


def install() -> None:
    """Adds them to `torch`."""
    vars(rushlight).update({name: DtypeThatRushlightLacks(name) for name in _FORMATS}, finfo=finfo)
