"""What there is to work with, and the variables that scripts for torchrun read."""

import os

from rushlight import _C
from rushlight.distributed import _native

__all__ = [
    "get_default_backend_for_device",
    "get_node_local_rank",
    "is_available",
    "is_backend_available",
    "is_gloo_available",
    "is_mpi_available",
    "is_nccl_available",
    "is_torchelastic_launched",
]


def publish_position(position: _native.Position) -> None:
    """Sets torchrun's variables, as far as the position is known."""
    values = {
        "RANK": position.rank,
        "WORLD_SIZE": position.size,
        "LOCAL_RANK": position.local_rank,
        "LOCAL_WORLD_SIZE": position.local_size,
    }
    os.environ.update({name: str(value) for name, value in values.items() if value >= 0})


def is_available() -> bool:
    """True: a job of one process needs no other library."""
    return True


def is_mpi_available() -> bool:
    """Whether an MPI library can be loaded, as a job of several processes needs."""
    return _native.is_mpi_available()


def is_nccl_available() -> bool:
    """Whether NCCL can be loaded."""
    return _native.is_nccl_available()


def is_gloo_available() -> bool:
    """True: the name is accepted, for transfers through the host."""
    return True


def is_backend_available(backend: str) -> bool:
    """For one name, or for all in a list such as "cpu:gloo,cuda:nccl"."""
    checks = {"mpi": is_mpi_available, "nccl": is_nccl_available, "gloo": is_gloo_available}
    names = (part.rpartition(":")[2].strip() for part in backend.lower().split(","))
    return all(name in checks and checks[name]() for name in names)


def get_default_backend_for_device(device: str | _C.device) -> str:
    """As in PyTorch, "nccl" for CUDA and otherwise "gloo"."""
    return "nccl" if _C.device(device).type == "cuda" else "gloo"


def is_torchelastic_launched() -> bool:
    """False: a launcher of MPI starts the ranks."""
    return False


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    """The position among the job's processes on this machine, by which to choose a GPU."""
    if (rank := os.environ.get("LOCAL_RANK", fallback_rank)) is None:
        raise RuntimeError(
            "get_node_local_rank: LOCAL_RANK is not set; expected init_process_group to have been "
            "called, or a fallback_rank"
        )
    return int(rank)
