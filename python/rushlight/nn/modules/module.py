"""The base class of all layers and models."""

import builtins
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

from rushlight import _C, compiler
from rushlight._C import Tensor
from rushlight._C.functions import empty_like
from rushlight.nn.modules import _conversion, _hooked_call, _state_dict
from rushlight.nn.modules._global_hooks import (  # noqa: F401
    Flags,
    Hook,
    Hooks,
    _global_backward_hooks,
    _global_backward_pre_hooks,
    _global_buffer_registration_hooks,
    _global_forward_hooks,
    _global_forward_pre_hooks,
    _global_module_registration_hooks,
    _global_parameter_registration_hooks,
    _has_any_global_hook,
    register_module_backward_hook,
    register_module_buffer_registration_hook,
    register_module_forward_hook,
    register_module_forward_pre_hook,
    register_module_full_backward_hook,
    register_module_full_backward_pre_hook,
    register_module_module_registration_hook,
    register_module_parameter_registration_hook,
)
from rushlight.nn.modules._state_dict import EXTRA_STATE as _EXTRA_STATE_KEY_SUFFIX
from rushlight.nn.modules._state_dict import _IncompatibleKeys
from rushlight.nn.parameter import Buffer, Parameter, is_lazy
from rushlight.types import Device
from rushlight.utils.hooks import RemovableHandle, _register

__all__ = ["Module"]

_MEMBER_TABLES = ("_parameters", "_buffers", "_modules")
_HOOK_TABLES = (
    "_backward_pre_hooks",
    "_backward_hooks",
    "_forward_hooks",
    "_forward_hooks_with_kwargs",
    "_forward_hooks_always_called",
    "_forward_pre_hooks",
    "_forward_pre_hooks_with_kwargs",
    "_state_dict_hooks",
    "_state_dict_pre_hooks",
    "_load_state_dict_pre_hooks",
    "_load_state_dict_post_hooks",
)


def _addindent(s_: str, numSpaces: int) -> str:
    """Indents all lines but the first."""
    return s_.replace("\n", "\n" + " " * numSpaces)


def _joined(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _forward_unimplemented(self: "Module", *input: Any, **kwargs: Any) -> Any:
    """What a call computes. Every subclass that is called defines it."""
    raise NotImplementedError(f'{type(self).__name__} is missing the required "forward" function')


class Module:
    """A function with state: parameters, buffers and other modules, registered by assignment.

    A subclass calls `super().__init__()` first and defines `forward`. Calling the module runs
    `forward` and the hooks.
    """

    #: Goes into a state dict's metadata, so that `_load_from_state_dict` can tell old ones.
    _version: int = 1
    #: Whether `__init__` goes on to the next base class.
    call_super_init: bool = False
    dump_patches: ClassVar[bool] = False
    _compiled_call_impl: Callable[..., Any] | None = None

    training: bool
    _parameters: dict[str, Parameter | None]
    _buffers: dict[str, Tensor | None]
    _modules: dict[str, Any]
    _non_persistent_buffers_set: set[str]
    _is_full_backward_hook: bool | None
    _backward_pre_hooks: Hooks
    _backward_hooks: Hooks
    _forward_hooks: Hooks
    _forward_hooks_with_kwargs: Flags
    _forward_hooks_always_called: Flags
    _forward_pre_hooks: Hooks
    _forward_pre_hooks_with_kwargs: Flags
    _state_dict_hooks: Hooks
    _state_dict_pre_hooks: Hooks
    _load_state_dict_pre_hooks: Hooks
    _load_state_dict_post_hooks: Hooks

    forward: Callable[..., Any] = _forward_unimplemented

    if TYPE_CHECKING:

        def __call__(self, *args: Any, **kwargs: Any) -> Any: ...
        def __getattr__(self, name: str) -> Any: ...
    else:
        __call__, __getattr__ = _C._call_module, _C._find_member

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        if (args or kwargs) and not self.call_super_init:
            raise TypeError(
                f"{type(self).__name__}.__init__() got {args or kwargs}; expected no arguments"
            )
        attributes = vars(self)
        attributes.update(training=True, _parameters={}, _buffers={}, _modules={})
        attributes.update(_non_persistent_buffers_set=set(), _is_full_backward_hook=None)
        attributes.update((name, OrderedDict()) for name in _HOOK_TABLES)
        if self.call_super_init:
            super().__init__(*args, **kwargs)

    def _call_impl(self, /, *args: Any, **kwargs: Any) -> Any:
        return _hooked_call.call_with_hooks(self, args, kwargs)

    def compile(self, *args: Any, **kwargs: Any) -> None:
        """Compiles the calls of this module in place, with the options of `rushlight.compile`."""
        self._compiled_call_impl = compiler.compile(self._call_impl, *args, **kwargs)

    # Members

    def _table(self, table: str) -> dict[str, Any]:
        if table not in vars(self):
            raise AttributeError(f"cannot assign {table[1:]} before Module.__init__() call")
        return vars(self)[table]  # type: ignore[no-any-return]

    def _check_name(self, table: str, name: str) -> None:
        members = self._table(table)
        if not isinstance(name, str):
            raise TypeError(f"the name is of type {type(name).__name__}; expected a string")
        if not name or "." in name:
            raise KeyError(f"the name is {name!r}; expected one that is not empty and has no dot")
        if name not in members and hasattr(self, name):
            raise KeyError(f"attribute {name!r} already exists")

    def _store(self, table: str, name: str, value: Any, kind: builtins.type, hooks: Hooks) -> None:
        is_tensor_like = kind is Tensor and hasattr(value, "__torch_function__")
        if not (value is None or isinstance(value, kind) or is_tensor_like):
            raise TypeError(
                f"cannot assign a {type(value).__name__} to {name!r}, one of the {table[1:]}; "
                f"expected a {kind.__name__} or None"
            )
        for hook in hooks.values() if value is not None else ():
            if (replacement := hook(self, name, value)) is not None:
                value = replacement
        self._table(table)[name] = value

    def _forget(self, name: str, *, keep: str = "") -> None:
        attributes = vars(self)
        attributes.pop(name, None)
        self._non_persistent_buffers_set.discard(name)
        for table in _MEMBER_TABLES:
            if table != keep and name in attributes[table]:
                del attributes[table][name]

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Adds a parameter. None keeps the name for one, and is left out everywhere."""
        self._check_name("_parameters", name)
        if isinstance(param, Parameter) and param.grad_fn is not None:
            raise ValueError(f"the parameter {name!r} has a grad_fn; expected a leaf")
        self._store("_parameters", name, param, Parameter, _global_parameter_registration_hooks)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Adds a tensor that moves with the module but is not trained, nor saved unless asked."""
        self._check_name("_buffers", name)
        self._store("_buffers", name, tensor, Tensor, _global_buffer_registration_hooks)
        self._non_persistent_buffers_set.discard(name)
        if not persistent:
            self._non_persistent_buffers_set.add(name)

    def add_module(self, name: str, module: "Module | None") -> None:
        """Adds a child."""
        self._check_name("_modules", name)
        self._store("_modules", name, module, Module, _global_module_registration_hooks)

    def register_module(self, name: str, module: "Module | None") -> None:
        """The same as `add_module`."""
        self.add_module(name, module)

    def __setattr__(self, name: str, value: Any) -> None:
        attributes = vars(self)
        is_tensor = isinstance(value, Tensor)
        if is_tensor and isinstance(value, Parameter):
            self._table("_parameters")
            self._forget(name, keep="_parameters")
            self.register_parameter(name, value)
        elif name in attributes.get("_parameters", ()):
            self.register_parameter(name, value)
        elif isinstance(value, Module) or name in attributes.get("_modules", ()):
            self._store("_modules", name, value, Module, _global_module_registration_hooks)
            self._forget(name, keep="_modules")
        elif is_tensor and isinstance(value, Buffer):
            self._table("_buffers")
            self._forget(name, keep="_buffers")
            self.register_buffer(name, value, value.persistent)
        elif name in attributes.get("_buffers", ()):
            self._store("_buffers", name, value, Tensor, _global_buffer_registration_hooks)
        else:
            super().__setattr__(name, value)

    def __delattr__(self, name: str) -> None:
        if any(name in vars(self).get(table, ()) for table in _MEMBER_TABLES):
            self._forget(name)
        else:
            super().__delattr__(name)

    def __dir__(self) -> list[str]:
        members = [*self._parameters, *self._buffers, *self._modules]
        return sorted(name for name in {*super().__dir__(), *members} if not name[0].isdigit())

    def __getstate__(self) -> dict[str, Any]:
        return {name: x for name, x in vars(self).items() if name != "_compiled_call_impl"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)

    def _member(self, target: str, kind: builtins.type) -> Any:
        path, _, name = target.rpartition(".")
        member = getattr(self.get_submodule(path), name)
        if not isinstance(member, kind):
            raise AttributeError(
                f"{target!r} is a {type(member).__name__}; expected a {kind.__name__}"
            )
        return member

    def get_submodule(self, target: str) -> "Module":
        """The module at a path such as "layers.0.norm"."""
        return self._member(target, Module) if target else self

    def set_submodule(self, target: str, module: "Module", strict: bool = False) -> None:
        """Puts a module at a path. With `strict` it must replace one."""
        if not target or not isinstance(module, Module):
            raise ValueError(
                f"set_submodule: got {target!r} and a {type(module).__name__}; "
                "expected a path and a Module"
            )
        path, _, name = target.rpartition(".")
        parent = self.get_submodule(path)
        if strict or hasattr(parent, name):
            parent.get_submodule(name)
        setattr(parent, name, module)

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a path."""
        return self._member(target, Parameter)  # type: ignore[no-any-return]

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a path."""
        path, _, name = target.rpartition(".")
        if name not in (owner := self.get_submodule(path))._buffers:
            raise AttributeError(f"{owner._get_name()} has no buffer {name!r}")
        return getattr(owner, name)  # type: ignore[no-any-return]

    # The tree

    def named_modules(
        self, memo: "set[Module] | None" = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, "Module"]]:
        """This module and all below it with their paths, parents first, but for those in `memo`."""
        memo = set() if memo is None else memo
        if self in memo:
            return
        if remove_duplicate:
            memo.add(self)
        yield prefix, self
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(memo, _joined(prefix, name), remove_duplicate)

    def modules(self, remove_duplicate: bool = True) -> Iterator["Module"]:
        """`named_modules` without the paths."""
        return (module for _, module in self.named_modules(remove_duplicate=remove_duplicate))

    def _named_members(
        self,
        get_members_fn: Callable[["Module"], Iterable[tuple[str, Any]]],
        prefix: str = "",
        recurse: bool = True,
        remove_duplicate: bool = True,
    ) -> Iterator[tuple[str, Any]]:
        seen = set()
        owners = self.named_modules(prefix=prefix, remove_duplicate=remove_duplicate)
        for path, owner in owners if recurse else [(prefix, self)]:
            for name, member in get_members_fn(owner):
                if member is not None and member not in seen:
                    if remove_duplicate:
                        seen.add(member)
                    yield _joined(path, name), member

    def named_children(self) -> Iterator[tuple[str, "Module"]]:
        """The modules right below this one, each once, with their names."""
        return self._named_members(lambda owner: owner._modules.items(), recurse=False)

    def children(self) -> Iterator["Module"]:
        """`named_children` without the names."""
        return (child for _, child in self.named_children())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their paths. One that several modules share comes once."""
        return self._named_members(
            lambda owner: owner._parameters.items(), prefix, recurse, remove_duplicate
        )

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """`named_parameters` without the paths: what an optimiser takes."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their paths."""
        return self._named_members(
            lambda owner: owner._buffers.items(), prefix, recurse, remove_duplicate
        )

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """`named_buffers` without the paths."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def apply(self, fn: Callable[["Module"], object]) -> Self:
        """Calls `fn` with every module of the tree, children first."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Sets `training` throughout the tree, which dropout and batch norms go by."""
        if not isinstance(mode, bool):
            raise ValueError(f"train: mode is {mode!r}; expected a bool")
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """`train(False)`."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Thaws or freezes all parameters."""
        for parameter in self.parameters():
            parameter.requires_grad_(requires_grad)
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Drops the gradients of all parameters, or fills them with zeros."""
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad.detach_().zero_()

    # Hooks

    def register_forward_pre_hook(
        self, hook: Hook, *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Calls `hook(module, args[, kwargs])` before `forward`. A result replaces those."""
        option = self._forward_pre_hooks_with_kwargs, with_kwargs
        return _register(self._forward_pre_hooks, hook, option, prepend=prepend)

    def register_forward_hook(
        self,
        hook: Hook,
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Calls `hook(module, args[, kwargs], output)` after `forward`, with `always_call` even
        after an error. A result replaces the output."""
        keywords = self._forward_hooks_with_kwargs, with_kwargs
        always = self._forward_hooks_always_called, always_call
        return _register(self._forward_hooks, hook, keywords, always, prepend=prepend)

    def register_full_backward_pre_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(module, grad_output)` in the backward pass. A result replaces those."""
        return _register(self._backward_pre_hooks, hook, prepend=prepend)

    def register_full_backward_hook(self, hook: Hook, prepend: bool = False) -> RemovableHandle:
        """Calls `hook(module, grad_input, grad_output)`. A result replaces `grad_input`."""
        return self._add_backward_hook(hook, is_full=True, prepend=prepend)

    def register_backward_hook(self, hook: Hook) -> RemovableHandle:
        """The older form, which sees the gradients of the module's last operation only."""
        return self._add_backward_hook(hook, is_full=False, prepend=False)

    def _add_backward_hook(self, hook: Hook, is_full: bool, prepend: bool) -> RemovableHandle:
        if self._backward_hooks and self._is_full_backward_hook != is_full:
            raise RuntimeError("the module has backward hooks of the other kind; expected one kind")
        self._is_full_backward_hook = is_full
        return _register(self._backward_hooks, hook, prepend=prepend)

    def register_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(module, prefix, keep_vars)` before the module's state is collected."""
        return _register(self._state_dict_pre_hooks, hook)

    def register_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(module, state_dict, prefix, local_metadata)` after that."""
        return _register(self._state_dict_hooks, hook)

    _register_state_dict_hook = register_state_dict_post_hook

    def register_load_state_dict_pre_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook` with the module and the arguments of `_load_from_state_dict`, before it."""
        return _register(self._load_state_dict_pre_hooks, hook)

    def _register_load_state_dict_pre_hook(
        self, hook: Hook, with_module: bool = False
    ) -> RemovableHandle:
        adapted = hook if with_module else _state_dict.WithoutModule(hook)
        return self.register_load_state_dict_pre_hook(adapted)

    def register_load_state_dict_post_hook(self, hook: Hook) -> RemovableHandle:
        """Calls `hook(module, incompatible_keys)` once the module is loaded. It may change them."""
        return _register(self._load_state_dict_post_hooks, hook)

    # State

    def get_extra_state(self) -> Any:
        """A subclass that defines this and `set_extra_state` saves any object with its tensors."""
        raise RuntimeError(f"{self._get_name()} does not define get_extra_state")

    def set_extra_state(self, state: Any) -> None:
        """Takes what `get_extra_state` gave."""
        raise RuntimeError(f"{self._get_name()} does not define set_extra_state")

    def _save_to_state_dict(
        self, destination: dict[str, Any], prefix: str, keep_vars: bool
    ) -> None:
        for name, tensor in _state_dict.persistent_tensors(self).items():
            destination[prefix + name] = tensor if keep_vars or is_lazy(tensor) else tensor.detach()
        if type(self).get_extra_state is not Module.get_extra_state:
            destination[prefix + _EXTRA_STATE_KEY_SUFFIX] = self.get_extra_state()

    def state_dict(
        self, destination: dict[str, Any] | None = None, prefix: str = "", keep_vars: bool = False
    ) -> dict[str, Any]:
        """All parameters and persistent buffers by path: detached, but on the same memory."""
        state: Any = destination
        if state is None:
            state = OrderedDict()
            state._metadata = OrderedDict()
        notes = getattr(state, "_metadata", {})[prefix[:-1]] = {"version": self._version}
        for hook in self._state_dict_pre_hooks.values():
            hook(self, prefix, keep_vars)
        self._save_to_state_dict(state, prefix, keep_vars)
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=state, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        for hook in self._state_dict_hooks.values():
            if (replacement := hook(self, state, prefix, notes)) is not None:
                state = replacement
        return state  # type: ignore[no-any-return]

    def _load_from_state_dict(
        self,
        state_dict: dict[str, Any],
        prefix: str,
        local_metadata: dict[str, Any],
        strict: bool,
        missing_keys: list[str],
        unexpected_keys: list[str],
        error_msgs: list[str],
    ) -> None:
        """Loads this module but not its children. Subclasses override it to read old formats."""
        reports = missing_keys, unexpected_keys, error_msgs
        for hook in self._load_state_dict_pre_hooks.values():
            hook(self, state_dict, prefix, local_metadata, strict, *reports)
        assign = local_metadata.get("assign_to_params_buffers", False)
        names = dict.fromkeys(_state_dict.persistent_tensors(self))
        if type(self).set_extra_state is not Module.set_extra_state:
            names[_EXTRA_STATE_KEY_SUFFIX] = None
        for name in names:
            if (key := prefix + name) not in state_dict:
                missing_keys += [key] if strict else []
            elif name == _EXTRA_STATE_KEY_SUFFIX:
                self.set_extra_state(state_dict[key])
            elif error := _state_dict.load_tensor(self, name, key, state_dict[key], assign):
                error_msgs.append(error)
        for key in state_dict if strict else ():
            name, is_below, _ = key.removeprefix(prefix).partition(".")
            is_known = self._modules.get(name) is not None if is_below else name in names
            if key.startswith(prefix) and not is_known:
                unexpected_keys.append(key)

    def load_state_dict(
        self, state_dict: Mapping[str, Any], strict: bool = True, assign: bool = False
    ) -> _IncompatibleKeys:
        """Copies the values in, or with `assign` takes the tensors themselves.

        Returns the keys that are missing and those left over; with `strict` they are an error.
        """
        return _state_dict.load_tree(self, state_dict, strict, assign)

    # Conversions

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Replaces each parameter's data and gradient, and each buffer, by `fn` of it."""
        for child in self.children() if recurse else ():
            child._apply(fn)
        for name, parameter in self._parameters.items():
            if parameter is not None:
                self._parameters[name] = _conversion.converted(parameter, fn)
        for name, buffer in self._buffers.items():
            if buffer is not None:
                self._buffers[name] = _conversion.converted_buffer(buffer, fn)
        return self

    def to(self, *args: Any, **kwargs: Any) -> Self:
        """Moves all tensors in place, with the arguments of `Tensor.to`.

        A dtype applies to floating-point and complex tensors, a memory format to those of four or
        five dimensions.
        """
        return self._apply(_conversion.converter(*_conversion.parse_to(*args, **kwargs)))

    def to_empty(self, *, device: Device, recurse: bool = True) -> Self:
        """Gives all tensors new memory on a device, without their values."""
        return self._apply(lambda tensor: empty_like(tensor, device=device), recurse=recurse)

    def cpu(self) -> Self:
        return self._apply(lambda tensor: tensor.cpu())

    def cuda(self, device: Device = None) -> Self:
        return self._apply(lambda tensor: tensor.cuda(device))

    def vulkan(self, device: Device = None) -> Self:
        return self._apply(lambda tensor: tensor.vulkan(device))

    def share_memory(self) -> Self:
        """Moves all tensors to memory that other processes share."""
        return self._apply(lambda tensor: tensor.share_memory_())

    def _cast(self, dtype: _C.dtype) -> Self:
        return self._apply(lambda x: x.to(dtype) if x.is_floating_point() else x)

    def half(self) -> Self:
        return self._cast(_C.float16)

    def bfloat16(self) -> Self:
        return self._cast(_C.bfloat16)

    def float(self) -> Self:
        return self._cast(_C.float32)

    def double(self) -> Self:
        return self._cast(_C.float64)

    def type(self, dst_type: Any) -> Self:
        """Casts all tensors, integers too."""
        return self._apply(lambda tensor: tensor.type(dst_type))

    # Printing

    def _get_name(self) -> str:
        return type(self).__name__

    def extra_repr(self) -> str:
        """What `repr` shows beside the children."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        extra = self.extra_repr()
        body = "\n".join([extra] * bool(extra) + self._child_lines())
        if self._modules or "\n" in body:
            body = _addindent(f"\n{body}", 2) + "\n"
        return f"{self._get_name()}({body})"
