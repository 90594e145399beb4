"""Training one model on several ranks, each with a part of the batch."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from rushlight._C import Tensor
from rushlight.nn.modules.module import Module
from rushlight.nn.parallel._data_parallel import moved
from rushlight.nn.parameter import is_lazy

__all__ = ["DistributedDataParallel"]


def _tensors_in(value: object) -> Iterator[Tensor]:
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors_in(item)
    else:
        for name in getattr(type(value), "__dataclass_fields__", ()):
            yield from _tensors_in(getattr(value, name, None))


class DistributedDataParallel(Module):
    """Wraps a module, whose keys then begin with "module.". Its parameters and buffers start as
    those of the group's first rank, and a backward pass leaves the group's mean in each `grad`.

    With `device_ids`, arguments go to the module's device. `find_unused_parameters` holds the
    buckets back until the backward pass ends; unused parameters are handled without it too.
    `forward_sync_buffers=False` shares the buffers only at the start, and `broadcast_buffers=False`
    never. `output_device`, `dim`, and the arguments from `check_reduction` to `batched_grad_copy`
    are hints.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[Any] | None = None,
        output_device: Any = None,
        dim: int = 0,
        broadcast_buffers: bool | None = None,
        init_sync: bool = True,
        process_group: Any = None,
        bucket_cap_mb: float | None = None,
        find_unused_parameters: bool = False,
        check_reduction: bool = False,
        gradient_as_bucket_view: bool = False,
        static_graph: bool = False,
        *,
        skip_all_reduce_unused_params: bool = False,
        bucket_cap_mb_list: Sequence[float] | None = None,
        batched_grad_copy: bool = False,
        forward_sync_buffers: bool | None = None,
    ) -> None:
        super().__init__()
        if device_ids is not None and len(device_ids) > 1:
            raise ValueError(
                f"DistributedDataParallel: device_ids is {device_ids}; expected at most one device"
            )
        if any(map(is_lazy, module.parameters())):
            raise RuntimeError(
                "DistributedDataParallel: the module has uninitialized parameters; expected a "
                "forward pass to have made them"
            )
        self.module, self.process_group = module, process_group
        self.device = next((parameter.device for parameter in module.parameters()), None)
        self.device_ids, self.output_device = [*device_ids] if device_ids else None, output_device
        self.dim, self.static_graph = dim, static_graph
        self.gradient_as_bucket_view = gradient_as_bucket_view
        self.parameters_to_ignore = {*getattr(module, "_ddp_params_and_buffers_to_ignore", ())}
        shares_buffers = (
            forward_sync_buffers is not None or broadcast_buffers is None or bool(broadcast_buffers)
        )
        self.forward_sync_buffers = (
            shares_buffers if forward_sync_buffers is None else bool(forward_sync_buffers)
        )
        self.find_unused_parameters = bool(find_unused_parameters)
        self.bucket_cap_mb = 25 if bucket_cap_mb is None else bucket_cap_mb
        #: What `no_sync` turns off.
        self.require_backward_grad_sync = True
        self._replicate(bool(init_sync), shares_buffers)

    @property
    def broadcast_buffers(self) -> bool:
        """The older name of `forward_sync_buffers`."""
        return self.forward_sync_buffers

    @broadcast_buffers.setter
    def broadcast_buffers(self, value: bool) -> None:
        self.forward_sync_buffers = value

    @staticmethod
    def _set_params_and_buffers_to_ignore_for_model(module: Any, names: Iterable[str]) -> None:
        """Those will stay each rank's own once the module is wrapped."""
        module._ddp_params_and_buffers_to_ignore = [*names]

    def _replicate(self, init_sync: bool, with_buffers: bool) -> None:
        from rushlight.distributed import _groups, _native

        if self.process_group is None:
            self.process_group = _groups.default_group("DistributedDataParallel")
        self._replica = _native.Replica(
            self._shared(self.module.named_parameters()),
            self._shared(self.module.named_buffers() if with_buffers else ()),
            _groups.handle_of(self.process_group),
            init_sync,
            self.bucket_cap_mb,
            self.find_unused_parameters,
        )

    def _shared(self, named: Iterable[tuple[str, Tensor]]) -> list[Tensor]:
        return [tensor for name, tensor in named if name not in self.parameters_to_ignore]

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        synchronizes = bool(self.require_backward_grad_sync)
        buffers = self._shared(self.module.named_buffers() if self.forward_sync_buffers else ())
        self._replica.before_forward(buffers, synchronizes)
        if self.device_ids and self.device is not None:
            inputs, kwargs = moved((inputs, kwargs), self.device)
        output = self.module(*inputs, **kwargs)
        self._replica.after_forward([*_tensors_in(output)], synchronizes)
        return output

    @contextlib.contextmanager
    def no_sync(self) -> Iterator[None]:
        """Forward passes in this block lead to gradients that only add up on each rank."""
        before, self.require_backward_grad_sync = self.require_backward_grad_sync, False
        try:
            yield
        finally:
            self.require_backward_grad_sync = before

    def __getstate__(self) -> dict[str, Any]:
        """A copy works in the default group, and making one is no collective."""
        from rushlight.distributed import GroupMember

        if self.process_group is not GroupMember.WORLD:
            raise RuntimeError(
                "DistributedDataParallel: it has a group of its own, which cannot be copied or "
                "pickled; use its module"
            )
        return {**super().__getstate__(), "process_group": None, "_replica": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self._replicate(init_sync=False, with_buffers=False)
