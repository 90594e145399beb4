"""Calls a module with other tensors in place of its own."""

import contextlib
from collections.abc import Mapping
from typing import Any

from rushlight._C import Tensor
from rushlight.nn.modules.module import Module

__all__ = ["functional_call"]


def _with_ties(own: dict[str, Tensor], given: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Gives all the names of a shared tensor the value that one of them has."""
    chosen: dict[Tensor, Tensor] = {}
    for name in given.keys() & own.keys():
        if chosen.setdefault(own[name], given[name]) is not given[name]:
            raise ValueError(f"functional_call: {name} is tied, and got several values")
    return {**given, **{name: chosen[tensor] for name, tensor in own.items() if tensor in chosen}}


def functional_call(
    module: Module,
    parameters_and_buffers: Mapping[str, Tensor],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """`module(*args, **kwargs)` with the tensors at those paths. `strict` asks for all of them."""
    own: dict[str, Tensor] = dict(module.named_parameters(remove_duplicate=False))
    own.update(module.named_buffers(remove_duplicate=False))
    values = _with_ties(own, parameters_and_buffers) if tie_weights else parameters_and_buffers
    if strict and (odd := own.keys() ^ values.keys()):
        raise RuntimeError(f"functional_call: the keys {sorted(odd)} are missing or unexpected")
    with contextlib.ExitStack() as stack:
        for path, value in values.items():
            prefix, _, name = path.rpartition(".")
            owner = module.get_submodule(prefix)
            tables: list[dict[str, Any]] = [owner._parameters, owner._buffers]
            table = next((table for table in tables if name in table), vars(owner))
            if name in table:
                stack.callback(table.__setitem__, name, table[name])
            else:
                stack.callback(table.pop, name)
            table[name] = value
        arguments = () if args is None else args if isinstance(args, tuple) else (args,)
        return module(*arguments, **kwargs or {})
