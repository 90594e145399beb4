"""How a tree of modules takes the values of a state dict."""

import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

from rushlight._C import Tensor
from rushlight.autograd import no_grad
from rushlight.nn.parameter import Parameter, is_lazy

if TYPE_CHECKING:
    from rushlight.nn.modules.module import Module

EXTRA_STATE = "_extra_state"


class _IncompatibleKeys(NamedTuple):
    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not any(self):
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


@dataclass
class WithoutModule:
    """Calls a hook that does not take the module. Unlike a closure, it can be pickled."""

    hook: Callable[..., Any]

    def __call__(self, module: "Module", *arguments: Any) -> Any:
        return self.hook(*arguments)


def persistent_tensors(module: "Module") -> dict[str, Tensor]:
    """The module's own parameters and buffers that a state dict holds."""
    members = [*module._parameters.items(), *module._buffers.items()]
    transient = module._non_persistent_buffers_set
    return {name: x for name, x in members if x is not None and name not in transient}


def load_tensor(module: "Module", name: str, key: str, value: Any, assign: bool) -> str | None:
    """Gives a parameter or buffer its value, or says why it cannot."""
    target = (module._parameters if name in module._parameters else module._buffers)[name]
    assert target is not None
    if not hasattr(type(value), "__torch_function__"):
        return f"{key} is of type {type(value).__name__}; expected a Tensor"
    if not is_lazy(target):
        # Old checkpoints have no 0-d tensors.
        if target.ndim == 0 and value.shape == (1,):
            value = value[0]
        if value.shape != target.shape:
            return (
                f"size mismatch for {key}: the checkpoint has shape {[*value.shape]}; "
                f"expected {[*target.shape]}"
            )
    if target.is_meta and not value.is_meta and not assign:
        warnings.warn(f"{key} is a meta tensor and holds no values; use assign=True", stacklevel=2)
    try:
        with no_grad():
            if not assign:
                target.copy_(value)
            elif name not in module._parameters:
                setattr(module, name, value)
            elif isinstance(value, Parameter):
                setattr(module, name, value.requires_grad_(target.requires_grad))
            else:
                setattr(module, name, Parameter(value, target.requires_grad))
    except (RuntimeError, TypeError, ValueError) as error:
        return f"{key} cannot be loaded: {error}"
    return None


def _grouped_by_child(state: dict[str, Any], prefix: str) -> dict[str, list[tuple[str, Any]]]:
    groups = defaultdict(list)
    for key, value in state.items():
        groups[key.removeprefix(prefix).partition(".")[0]].append((key, value))
    return groups


def load_tree(
    root: "Module", state_dict: Mapping[str, Any], strict: bool, assign: bool
) -> _IncompatibleKeys:
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"load_state_dict: got {type(state_dict).__name__}; expected a dict")
    metadata = getattr(state_dict, "_metadata", None) or {}
    keys = _IncompatibleKeys([], [])
    errors: list[str] = []

    def load(module: "Module", state: dict[str, Any], prefix: str) -> None:
        notes = dict(metadata.get(prefix[:-1], {}))
        if assign:
            notes["assign_to_params_buffers"] = True
        module._load_from_state_dict(state, prefix, notes, True, *keys, errors)
        by_child = _grouped_by_child(state, prefix)
        for name, child in module._modules.items():
            if child is not None:
                path = f"{prefix}{name}."
                entries = by_child[name.partition(".")[0]]
                load(child, {key: x for key, x in entries if key.startswith(path)}, path)
        for hook in module._load_state_dict_post_hooks.values():
            hook(module, keys)

    # Hooks and overrides rename and add entries, which the caller must not see.
    state = OrderedDict(state_dict)
    vars(state)["_metadata"] = metadata
    load(root, state, "")

    # Scripts look for these words in the message.
    for kind, names in zip(("Unexpected", "Missing"), reversed(keys), strict=True):
        if strict and names:
            listed = ", ".join(f'"{name}"' for name in names)
            errors.insert(0, f"{kind} key(s) in state_dict: {listed}.")
    if errors:
        heading = f"Error(s) in loading state_dict for {type(root).__name__}:"
        raise RuntimeError("\n\t".join([heading, *errors]))
    return keys
