"""One rank of a job: calls each `check_*` of the modules named, on every device if it takes one.

The first failure ends the job. With RUSHLIGHT_TEST_NCCL_HOSTS=1, NCCL takes each rank to be on a
machine of its own, so that it joins ranks that share a GPU.
"""

import contextlib
import importlib
import os
import re
import sys
from datetime import timedelta

import rushlight as torch
from rushlight import distributed as dist


@contextlib.contextmanager
def raises(kind, pattern):
    """pytest's would take longer to import than these jobs to run."""
    try:
        yield
    except kind as error:
        if not re.search(pattern, str(error), re.DOTALL):
            raise AssertionError(f"expected {pattern!r}") from error
    else:
        raise AssertionError(f"expected {kind.__name__}")


def devices():
    named = os.environ.get("RUSHLIGHT_TEST_DEVICES", "cpu,cuda,vulkan").split(",")
    is_required = "RUSHLIGHT_TEST_DEVICES" in os.environ
    for name in named:
        if (count := torch.get_device_module(name).device_count()) or is_required:
            yield torch.device(name, dist.get_node_local_rank() % count)


def main():
    if os.getenv("RUSHLIGHT_TEST_NCCL_HOSTS"):
        os.environ["NCCL_HOSTID"] = f"host{os.environ['RANK']}"
    dist.init_process_group(timeout=timedelta(minutes=5))
    for module in map(importlib.import_module, sys.argv[1:]):
        for name, check in [*vars(module).items()]:
            if name.startswith("check_"):
                for arguments in zip(devices()) if check.__code__.co_argcount else [()]:
                    check(*arguments)
    dist.barrier()
    if dist.get_rank() == 0:
        print(
            f"{dist.get_world_size()} ranks passed; NCCL had {dist._native.nccl_call_count()} calls"
        )


if __name__ == "__main__":
    main()
