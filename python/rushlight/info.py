"""`python -m rushlight.info` says which devices work, and why the others do not."""

from collections.abc import Iterator

import rushlight as torch
from rushlight import _C
from rushlight._devices import DeviceModule


def _failure_on(device: torch.device) -> str | None:
    """Runs an element-wise kernel, a matrix product and a sum, and says what went wrong."""
    try:
        matrix = torch.tensor([[1.0, 2.0], [3.0, 4.0]], device=device)
        total = (matrix @ (matrix + 1)).sum().item()
    except RuntimeError as error:
        return str(error)
    return None if total == 74 else f"a test computation gave {total} instead of 74"


def _describe(module: DeviceModule, device: torch.device) -> str:
    if failure := _failure_on(device):
        return f"fails: {failure}"
    properties = module.get_device_properties(device)
    facts = [properties.name, properties.details, f"{properties.total_memory / 2**30:.1f} GiB"]
    if not torch.supports_dtype(device, torch.float64):
        facts.append("no float64")
    return f"works: {', '.join(facts)}"


def _report() -> Iterator[str]:
    yield f"rushlight {torch.__version__}"
    yield f"{'cpu':10}{_describe(torch.cpu, torch.device('cpu'))}"
    for name, module in (("cuda", torch.cuda), ("vulkan", torch.vulkan)):
        if not module.is_available():
            yield f"{name:10}unavailable: {_C._unavailable_reason(torch.device(name))}"
        for index in range(module.device_count()):
            device = torch.device(name, index)
            yield f"{device!s:10}{_describe(module, device)}"


if __name__ == "__main__":
    for line in _report():
        print(line, flush=True)
