"""Calls that are under way."""

from datetime import timedelta

from rushlight.distributed import _native


def milliseconds(timeout: timedelta | None) -> int | None:
    """Rounded up."""
    if timeout is None:
        return None
    if not isinstance(timeout, timedelta):
        raise TypeError(f"timeout is {timeout!r}; expected a datetime.timedelta")
    whole, rest = divmod(timeout, timedelta(milliseconds=1))
    return whole + bool(rest)


class Work:
    """A call that may still be running. Leave its tensors alone until it is complete."""

    def __init__(self, native: _native.Work) -> None:
        self._native = native

    def wait(self, timeout: timedelta | None = None) -> bool:
        """Returns once the results can be used, on a GPU in the current stream, or raises the
        call's error. If a `timeout` other than zero passes first, it raises and the call goes on.
        """
        self._native.wait(milliseconds(timeout) or None)
        return True

    def is_completed(self) -> bool:
        """Whether it has ended, well or not."""
        return self._native.is_completed()

    def source_rank(self) -> int:
        """Waits, and gives the sender of a message that was received, or else -1."""
        return self._native.source_rank()
