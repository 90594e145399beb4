"""What this build is, under the names of `torch.version`."""

from rushlight import _devices
from rushlight._C import __version__ as __version__

debug = False
git_version = hip = rocm = xpu = None


def __getattr__(name: str) -> str | None:
    """`cuda` is the version of the CUDA driver, or None without one."""
    if name != "cuda":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    if not _devices.cuda.is_available():
        return None
    driver = _devices.cuda.get_device_properties().details.partition(",")[0]
    return driver.removeprefix("CUDA ") if driver.startswith("CUDA ") else None
