"""Joining a job, and groups of its ranks."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, ClassVar, Final, TypeAlias

from rushlight.distributed import _native
from rushlight.distributed._environment import publish_position
from rushlight.distributed._work import milliseconds

__all__ = [
    "Backend",
    "GroupMember",
    "ProcessGroup",
    "destroy_process_group",
    "get_backend",
    "get_global_rank",
    "get_group_rank",
    "get_process_group_ranks",
    "get_rank",
    "get_world_size",
    "group",
    "init_process_group",
    "is_initialized",
    "new_group",
]


class Backend(str):
    """The names that say how tensors on CUDA travel. `Backend(name)` is the name in lower case."""

    MPI: Final = "mpi"
    """By NCCL if it is installed and each rank has a GPU of its own, else through the host."""
    NCCL: Final = "nccl"
    """The same, but it is an error if NCCL is not installed."""
    GLOO: Final = "gloo"
    """Always through the host."""

    def __new__(cls, name: str) -> "Backend":
        return super().__new__(cls, name.lower())


class ProcessGroup:
    """Some of the job's ranks, this one among them. `new_group` makes one."""

    def __init__(self, handle: _native.Group, ranks: Iterable[int], own: int, backend: str) -> None:
        self._handle, self._ranks, self._backend = handle, tuple(ranks), backend
        self._rank = self._ranks.index(own)

    def rank(self) -> int:
        """This process's place in the group."""
        return self._rank

    def size(self) -> int:
        return len(self._ranks)

    def __deepcopy__(self, memo: object) -> "ProcessGroup":
        """A copy of a module stays in its group."""
        return self

    def __repr__(self) -> str:
        return f"ProcessGroup(ranks={[*self._ranks]}, backend={self._backend!r})"


class GroupMember:
    WORLD: ClassVar[ProcessGroup | None] = None
    """The default group."""
    NON_GROUP_MEMBER: Final = -100
    """What `new_group` gives a rank that is outside the group. Calls on it do nothing."""
    _outside: ClassVar[_native.Group]


group = GroupMember
GroupLike: TypeAlias = ProcessGroup | int | None


def is_outside(group: GroupLike) -> bool:
    return group == GroupMember.NON_GROUP_MEMBER


def default_group(caller: str = "") -> ProcessGroup:
    if GroupMember.WORLD is None:
        raise ValueError(
            f"{caller and caller + ': '}the default process group has not been initialized; "
            "call init_process_group"
        )
    return GroupMember.WORLD


def _joined(group: GroupLike) -> ProcessGroup:
    if isinstance(group, ProcessGroup):
        return group
    if group is None:
        return default_group()
    if is_outside(group):
        raise ValueError("this rank is outside the group; expected a member")
    raise TypeError(f"group is {group!r}; expected a ProcessGroup or None")


def handle_of(group: GroupLike) -> _native.Group:
    return GroupMember._outside if is_outside(group) else _joined(group)._handle


def named_rank(name: str, group: GroupLike, in_job: int | None, in_group: int | None) -> int:
    """The rank in the job that either `name` or `group_<name>` gives."""
    if is_outside(group):
        return -1
    if in_job is not None and in_group is None:
        return in_job
    if in_job is None and in_group is not None:
        return get_global_rank(group, in_group)
    raise ValueError(f"got {name}={in_job} and group_{name}={in_group}; expected just one of them")


def _options(backend: str, timeout: timedelta | None) -> _native.GroupOptions:
    """A backend may be given by device, as in "cpu:gloo,cuda:nccl"."""
    known, chosen = _native.Backend.__members__, _native.Backend.MPI
    for device, _, name in (part.strip().rpartition(":") for part in backend.split(",")):
        if name.upper() not in known:
            raise ValueError(f"backend is {backend!r}; expected 'mpi', 'nccl' or 'gloo'")
        if device in ("", "cuda"):
            chosen = known[name.upper()]
    return _native.GroupOptions(chosen, milliseconds(timeout))


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    store: Any = None,
    group_name: str = "",
    pg_options: Any = None,
    device_id: Any = None,
) -> None:
    """Joins the job. A process that no launcher of MPI started is a job of one.

    `timeout`, by default 30 minutes, limits each call. `world_size` and `rank` are only checked,
    and the rest is not needed: the launcher has introduced the ranks to each other.
    """
    backend = Backend(backend or Backend.MPI)
    handle = _native.init_process_group(_options(backend, timeout))
    found = _native.position()
    if world_size not in (-1, found.size) or rank not in (-1, found.rank):
        _native.destroy_process_group(handle)
        raise ValueError(
            f"init_process_group: got rank {rank} and world_size {world_size}, but this is rank "
            f"{found.rank} of {found.size}; expected `mpirun -n` to start the ranks, and not "
            "torchrun or multiprocessing"
        )
    GroupMember.WORLD = ProcessGroup(handle, range(found.size), found.rank, backend)
    publish_position(found)


def is_initialized() -> bool:
    """Whether there is a default group."""
    return GroupMember.WORLD is not None


def destroy_process_group(group: GroupLike = None) -> None:
    """Leaves the group, and with the default group all others too. It waits for no other rank."""
    if is_outside(group):
        return
    if (doomed := _joined(group)) is GroupMember.WORLD:
        GroupMember.WORLD = None
    _native.destroy_process_group(doomed._handle)


def new_group(
    ranks: Iterable[int] | None = None,
    timeout: timedelta | None = None,
    backend: str | None = None,
    pg_options: Any = None,
    use_local_synchronization: bool = False,
    group_desc: str | None = None,
    device_id: Any = None,
    sort_ranks: bool = True,
) -> Any:
    """A group of these ranks, or of all. The others get `GroupMember.NON_GROUP_MEMBER`.

    All ranks of the job call this alike, or with `use_local_synchronization` only the members.
    """
    world = default_group("new_group")
    members = [*(world._ranks if ranks is None else ranks)]
    if sort_ranks:
        members.sort()
    backend = Backend(backend or world._backend)
    handle = _native.new_group(members, _options(backend, timeout), bool(use_local_synchronization))
    if world.rank() in members:
        return ProcessGroup(handle, map(int, members), world.rank(), backend)
    GroupMember._outside = handle
    return GroupMember.NON_GROUP_MEMBER


def get_rank(group: GroupLike = None) -> int:
    """This process's place in the group, or -1 if it is outside."""
    return -1 if is_outside(group) else _joined(group).rank()


def get_world_size(group: GroupLike = None) -> int:
    """The number of ranks in the group, or -1 if this one is outside."""
    return -1 if is_outside(group) else _joined(group).size()


def get_backend(group: GroupLike = None) -> str:
    """The name that the group was made with; by default "mpi"."""
    return _joined(group)._backend


def get_process_group_ranks(group: GroupLike) -> list[int]:
    """The members, by their ranks in the whole job."""
    return [*_joined(group)._ranks]


def get_group_rank(group: GroupLike, global_rank: int) -> int:
    """The place in the group of a rank of the job."""
    if global_rank not in (ranks := get_process_group_ranks(group)):
        raise ValueError(f"got the rank {global_rank}; expected one of the group's, {ranks}")
    return ranks.index(global_rank)


def get_global_rank(group: GroupLike, group_rank: int) -> int:
    """The rank in the job of the member at that place."""
    if not 0 <= group_rank < len(ranks := _joined(group)._ranks):
        raise ValueError(f"got the group rank {group_rank}; expected 0 to {len(ranks) - 1}")
    return ranks[group_rank]
