"""The base of all optimisers: groups of parameters, their state, and hooks."""

import copy
import functools
import warnings
from collections import OrderedDict, defaultdict
from collections.abc import Callable, Iterable
from typing import Any, TypeAlias

from rushlight._C import Tensor
from rushlight._untraced import untraced
from rushlight.autograd import set_grad_enabled
from rushlight.utils.hooks import RemovableHandle, _register

__all__ = ["Optimizer", "register_optimizer_step_post_hook", "register_optimizer_step_pre_hook"]

ParamsT: TypeAlias = Iterable[Tensor] | Iterable[dict[str, Any]] | Iterable[tuple[str, Tensor]]
StateDict: TypeAlias = dict[str, Any]
_Hook: TypeAlias = Callable[..., Any]
_Hooks: TypeAlias = OrderedDict[int, _Hook]

_HOOK_TABLES = [
    f"_optimizer_{event}_{when}_hooks"
    for event in ("step", "state_dict", "load_state_dict")
    for when in ("pre", "post")
]
_global_optimizer_pre_hooks: _Hooks = OrderedDict()
_global_optimizer_post_hooks: _Hooks = OrderedDict()


class _RequiredParameter:
    def __repr__(self) -> str:
        return "<required parameter>"


required = _RequiredParameter()
"""As a default, it makes each group give that option."""


def register_optimizer_step_pre_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_pre_hook` for all optimisers."""
    return _register(_global_optimizer_pre_hooks, hook)


def register_optimizer_step_post_hook(hook: _Hook) -> RemovableHandle:
    """`Optimizer.register_step_post_hook` for all optimisers."""
    return _register(_global_optimizer_post_hooks, hook)


def _use_grad_for_differentiable(step: _Hook) -> _Hook:
    """Decorates a `step` to be recorded only if the optimiser is `differentiable`."""

    @functools.wraps(step)
    def guarded(self: "Optimizer", *args: Any, **kwargs: Any) -> Any:
        with set_grad_enabled(bool(self.defaults.get("differentiable"))):
            return step(self, *args, **kwargs)

    return guarded


def _add_hooks_to_step(owner: "type[Optimizer]") -> None:
    inner = owner.step
    if vars(owner).get("_hooked_step") is inner:
        return

    @untraced
    @functools.wraps(inner)
    def step(*args: Any, **kwargs: Any) -> Any:
        self = args[0]
        self._opt_called = True
        # A subclass that calls `super().step()` has run the hooks itself.
        if type(self) is not owner or not hasattr(self, "_optimizer_step_pre_hooks"):
            return inner(*args, **kwargs)
        for hook in (
            *_global_optimizer_pre_hooks.values(),
            *self._optimizer_step_pre_hooks.values(),
        ):
            if (changed := hook(self, args, kwargs)) is not None:
                if not isinstance(changed, tuple) or len(changed) != 2:
                    raise RuntimeError(f"step: a hook gave {changed!r}; expected (args, kwargs)")
                args, kwargs = changed
        result = inner(*args, **kwargs)
        for hook in (
            *self._optimizer_step_post_hooks.values(),
            *_global_optimizer_post_hooks.values(),
        ):
            hook(self, args, kwargs)
        return result

    for name in ("step", "_hooked_step"):
        setattr(owner, name, step)


def _placed_like(value: Any, param: Tensor) -> Any:
    """Always a copy: a loaded tensor may be a map of a file that training will overwrite."""
    if isinstance(value, Tensor):
        dtype = param.dtype if param.is_floating_point() else value.dtype
        return value.to(param.device, dtype, copy=True)
    if isinstance(value, dict):
        return {key: _placed_like(item, param) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_placed_like(item, param) for item in value)
    return value


class Optimizer:
    """Subclass this and define `step`. `defaults` are the options of groups that give none."""

    _optimizer_step_pre_hooks: _Hooks
    _optimizer_step_post_hooks: _Hooks
    _optimizer_state_dict_pre_hooks: _Hooks
    _optimizer_state_dict_post_hooks: _Hooks
    _optimizer_load_state_dict_pre_hooks: _Hooks
    _optimizer_load_state_dict_post_hooks: _Hooks

    # The entries of a parameter's state that take neither its dtype nor its device.
    _host_keys: tuple[str, ...] = ("step",)

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("params is a Tensor; expected an iterable of tensors or of dicts")
        self.defaults = defaults
        self.state: defaultdict[Any, Any] = defaultdict(dict)
        self.param_groups: list[dict[str, Any]] = []
        self._opt_called = False
        self._prepare_hooks()
        items: list[Any] = list(params)
        if not items:
            raise ValueError("optimizer got an empty parameter list; expected at least one")
        # Later the groups may be edited, and must be searched for each new one.
        self._first_params: set[Tensor] = set()
        for group in items if isinstance(items[0], dict) else [{"params": items}]:
            self.add_param_group(group)
        del self._first_params

    def _prepare_hooks(self) -> None:
        for table in _HOOK_TABLES:
            vars(self).setdefault(table, OrderedDict())
        _add_hooks_to_step(type(self))

    def __getstate__(self) -> dict[str, Any]:
        return {"defaults": self.defaults, "state": self.state, "param_groups": self.param_groups}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._prepare_hooks()

    def __repr__(self) -> str:
        lines = [f"{type(self).__name__} ("]
        for number, group in enumerate(self.param_groups):
            lines += [""] * (number > 0) + [f"Parameter Group {number}"]
            lines += [f"    {key}: {group[key]}" for key in sorted(group) if key != "params"]
        return "\n".join([*lines, ")"])

    def add_param_group(self, param_group: dict[str, Any]) -> None:
        """Adds `param_group["params"]`, tensors or pairs of a name and one, with their options."""
        if not isinstance(param_group, dict):
            raise TypeError(f"param_group is a {type(param_group).__name__}; expected a dict")
        given = param_group["params"]
        if isinstance(given, set):
            raise TypeError("params is a set, whose order changes between runs; expected a list")
        items = [given] if isinstance(given, Tensor) else list(given)
        params = [item[1] if isinstance(item, tuple) else item for item in items]
        names = [item[0] for item in items if isinstance(item, tuple)]
        self._check_new(params, names)
        param_group["params"] = params
        if names:
            param_group["param_names"] = names
        for name, default in self.defaults.items():
            if default is required and name not in param_group:
                raise ValueError(
                    f"a parameter group has no {name}; expected one, as it is required"
                )
            param_group.setdefault(name, default)
        self.param_groups.append(param_group)

    def _check_new(self, params: list[Any], names: list[str]) -> None:
        for param in params:
            if not isinstance(param, Tensor):
                raise TypeError(f"a parameter is a {type(param).__name__}; expected a Tensor")
            if not (param.is_leaf or param.retains_grad or self.defaults.get("differentiable")):
                raise ValueError("a parameter is a non-leaf Tensor; expected one that keeps a grad")
        wants_names = "param_names" in self.param_groups[0] if self.param_groups else bool(names)
        if len(names) not in (0, len(params)) or (names and not wants_names):
            raise ValueError("only some parameters have names; expected all or none")
        if len(set(params)) != len(params):
            warnings.warn("a parameter group has duplicates, which step twice", stacklevel=4)
        known = self._first_params if "_first_params" in vars(self) else set(self._all_params())
        if not known.isdisjoint(params):
            raise ValueError("some parameters appear in more than one parameter group")
        known.update(params)

    def _all_params(self) -> list[Tensor]:
        return [param for group in self.param_groups for param in group["params"]]

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the gradients, or fills them with zeros."""
        for param in self._all_params():
            if set_to_none:
                param.grad = None
            elif (grad := param.grad) is not None:
                (grad.requires_grad_(False) if grad.is_leaf else grad.detach_()).zero_()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Updates the parameters. `closure` computes the loss and its gradients, and returns it."""
        raise NotImplementedError(f"{type(self).__name__} must define step")

    def state_dict(self) -> StateDict:
        """The state and the groups, with numbers for the parameters. It copies no tensor."""
        for hook in tuple(self._optimizer_state_dict_pre_hooks.values()):
            hook(self)
        numbers: dict[Tensor, int] = {}
        for number, param in enumerate(self._all_params()):
            numbers.setdefault(param, number)
        state = {
            numbers[key] if isinstance(key, Tensor) else key: value
            for key, value in self.state.items()
        }
        groups = [g | {"params": [numbers[p] for p in g["params"]]} for g in self.param_groups]
        result = {"state": state, "param_groups": groups}
        return self._filter(self._optimizer_state_dict_post_hooks, result)

    def _filter(self, hooks: _Hooks, state_dict: StateDict) -> StateDict:
        for hook in tuple(hooks.values()):
            if (changed := hook(self, state_dict)) is not None:
                state_dict = changed
        return state_dict

    def load_state_dict(self, state_dict: StateDict) -> None:
        """Copies the options and the state, which gets each parameter's device and dtype."""
        state_dict = self._filter(self._optimizer_load_state_dict_pre_hooks, dict(state_dict))
        groups = copy.deepcopy(state_dict["param_groups"])
        given, own = ([len(g["params"]) for g in each] for each in (groups, self.param_groups))
        if given != own:
            raise ValueError(
                f"load_state_dict: the parameter groups have the sizes {given}; expected {own}"
            )
        numbers = (number for group in groups for number in group["params"])
        params = dict(zip(numbers, self._all_params(), strict=True))
        state: defaultdict[Any, Any] = defaultdict(dict)
        for key, value in state_dict["state"].items():
            state[params.get(key, key)] = (
                self._placed(value, params[key]) if key in params else value
            )
        for group, old in zip(groups, self.param_groups, strict=True):
            group["params"] = old["params"]
            if "param_names" in old:
                group.setdefault("param_names", old["param_names"])
        self.__setstate__({"state": state, "param_groups": groups})
        for hook in tuple(self._optimizer_load_state_dict_post_hooks.values()):
            hook(self)

    def _placed(self, state: Any, param: Tensor) -> Any:
        if not isinstance(state, dict):
            return _placed_like(state, param)
        return {
            key: copy.deepcopy(value) if key in self._host_keys else _placed_like(value, param)
            for key, value in state.items()
        }

    def register_step_pre_hook(self, hook: _Hook) -> RemovableHandle:
        """`hook(optimizer, args, kwargs)` may return other `(args, kwargs)` for `step`."""
        return _register(self._optimizer_step_pre_hooks, hook)

    def register_step_post_hook(self, hook: _Hook) -> RemovableHandle:
        """`hook(optimizer, args, kwargs)` runs after each step."""
        return _register(self._optimizer_step_post_hooks, hook)

    def register_state_dict_pre_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """`hook(optimizer)` runs before `state_dict`."""
        return _register(self._optimizer_state_dict_pre_hooks, hook, prepend=prepend)

    def register_state_dict_post_hook(self, hook: _Hook, prepend: bool = False) -> RemovableHandle:
        """`hook(optimizer, state_dict)` may change the result, or return another."""
        return _register(self._optimizer_state_dict_post_hooks, hook, prepend=prepend)

    def register_load_state_dict_pre_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """`hook(optimizer, state_dict)` may change a shallow copy of it, or return another."""
        return _register(self._optimizer_load_state_dict_pre_hooks, hook, prepend=prepend)

    def register_load_state_dict_post_hook(
        self, hook: _Hook, prepend: bool = False
    ) -> RemovableHandle:
        """`hook(optimizer)` runs after `load_state_dict`."""
        return _register(self._optimizer_load_state_dict_post_hooks, hook, prepend=prepend)
