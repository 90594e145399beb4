"""PyTorch's switches for finding the operator whose gradient is NaN. They only warn here."""

import warnings


class set_detect_anomaly:
    """A call, or a `with` block. With `mode`, it warns that nothing is detected."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        if mode:
            warnings.warn("rushlight does not detect anomalies in gradients", stacklevel=2)

    def __enter__(self) -> None:
        pass

    def __exit__(self, *exception: object) -> None:
        pass


def detect_anomaly(check_nan: bool = True) -> set_detect_anomaly:
    """`set_detect_anomaly(True)`."""
    return set_detect_anomaly(True, check_nan)
