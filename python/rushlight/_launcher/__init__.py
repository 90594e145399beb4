"""Makes a process take rushlight for PyTorch."""

import os
import sys

import rushlight
from rushlight import _C, _devices
from rushlight._launcher import deprecated, imports, internals, inventory, missing_dtypes
from rushlight._launcher.pytorch_version import PYTORCH_VERSION
from rushlight._members import add_property

DEVICE_VARIABLE = "RUSHLIGHT_CUDA_MEANS"
PLACEHOLDERS_VARIABLE = "RUSHLIGHT_PLACEHOLDERS"


def install(device: str | None, placeholders: bool) -> None:
    """Resolves `torch` to rushlight from now on, and "cuda" to the device, if one is given."""
    if sys.modules.get("torch") is rushlight:
        return
    if device:
        _stand_in_for_cuda(_C.device(device))
    for module in (rushlight, rushlight.version):
        vars(module)["__version__"] = PYTORCH_VERSION
    # Only on request, since `hasattr` then no longer tells what there is.
    if placeholders:
        inventory.offer_classes()
        missing_dtypes.install()
    for part in (deprecated, internals, imports):
        part.install()


def extend_to_child_processes(device: str | None, placeholders: bool) -> None:
    """Workers and other Python processes that this one starts find on_path/torch.py."""
    folder = os.path.join(os.path.dirname(__file__), "on_path")
    os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, (folder, os.getenv("PYTHONPATH"))))
    os.environ[DEVICE_VARIABLE] = device or ""
    os.environ[PLACEHOLDERS_VARIABLE] = "1" if placeholders else ""
    # multiprocessing replaces a child's path by this one.
    sys.path.insert(1, folder)


class _VulkanOrCuda(str):
    """A device's type, for scripts that take their GPU branch if `device.type == "cuda"`."""

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str) and str(other) in ("vulkan", "cuda")

    def __ne__(self, other: object) -> bool:
        return not self == other

    __hash__ = str.__hash__


def _stand_in_for_cuda(device: _C.device) -> None:
    if device.type == "meta":
        raise RuntimeError("it computes nothing; expected vulkan, cuda or cpu")
    if reason := _C._unavailable_reason(device):
        raise RuntimeError(f"it is not available: {reason}")
    _devices.get_device_module(device).synchronize(device)
    _C._stand_in_for_cuda(device)
    if device.type != "vulkan":
        return
    true_type, either = vars(_C.device)["type"].fget, _VulkanOrCuda("vulkan")
    member = property(lambda self: either if true_type(self) == "vulkan" else true_type(self))
    setattr(_C.device, "type", member)  # noqa: B010
    add_property("is_cuda", lambda self: self.is_vulkan, doc="Whether the tensor is on the GPU.")
