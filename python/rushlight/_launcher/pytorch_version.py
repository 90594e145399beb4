"""The release of PyTorch whose semantics rushlight follows."""

import itertools
import operator
from collections.abc import Callable


def _release(version: object) -> tuple[int, ...]:
    """The leading numbers of a string, a tuple or a `packaging` version, less trailing zeros."""
    text = ".".join(map(str, version)) if isinstance(version, tuple) else str(version)
    digits = "".join(itertools.takewhile("0123456789.".__contains__, text))
    numbers = [int(part) for part in digits.split(".") if part]
    while numbers and numbers[-1] == 0:
        numbers.pop()
    return tuple(numbers)


def _by_release(compare: Callable[..., bool]) -> Callable[[str, object], bool]:
    return lambda self, other: compare(_release(self), _release(other))


class TorchVersion(str):
    """A string that compares as a version, so that "2.14" is later than "2.8"."""

    __eq__, __ne__ = _by_release(operator.eq), _by_release(operator.ne)
    __lt__, __le__ = _by_release(operator.lt), _by_release(operator.le)
    __gt__, __ge__ = _by_release(operator.gt), _by_release(operator.ge)
    __hash__ = str.__hash__


PYTORCH_VERSION = TorchVersion("2.14.0")
