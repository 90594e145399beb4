"""Makes a module's tensor a function of other tensors, which are trained in its place."""

import contextlib
import copy
import threading
from collections.abc import Iterator, Sequence
from typing import Any, NoReturn

from rushlight._C import Tensor
from rushlight.autograd import no_grad
from rushlight.nn.modules.container import ModuleDict, ModuleList
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "transfer_parametrizations_and_params",
    "type_before_parametrizations",
]


class _ThreadState(threading.local):
    cache: "dict[ParametrizationList, Tensor] | None" = None


_thread_state = _ThreadState()


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Within a `with` block, each parametrised tensor is computed once."""
    outer = _thread_state.cache
    _thread_state.cache = {} if outer is None else outer
    try:
        yield
    finally:
        _thread_state.cache = outer


def _register(module: Module, name: str, tensor: Tensor) -> None:
    if isinstance(tensor, Parameter):
        module.register_parameter(name, tensor)
    else:
        module.register_buffer(name, tensor)


def _check_alike(value: Any, model: Tensor, role: str) -> None:
    if not isinstance(value, Tensor):
        raise ValueError(f"{role} gave a {type(value).__name__}; expected a Tensor")
    if (value.dtype, value.shape) != (model.dtype, model.shape):
        raise ValueError(
            f"{role} gave {value.dtype} of shape {[*value.shape]}; expected {model.dtype} of shape "
            f"{[*model.shape]}, or unsafe=True"
        )


def _refill(tensor: Tensor, values: Tensor) -> None:
    """Keeps the object, which an optimiser may hold."""
    if values.dtype != tensor.dtype:
        raise ValueError(f"the new value is {values.dtype}; expected {tensor.dtype}")
    tensor.data = values


class ParametrizationList(ModuleList):
    """The functions from `original`, or `original0`, `original1` and so on, to one tensor."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("ParametrizationList: expected one module or more")
        super().__init__(modules)
        self.unsafe, model = unsafe, original.detach()
        sources: Any = original
        for function in reversed(self):
            with no_grad(), contextlib.suppress(NotImplementedError):
                sources = getattr(function, "right_inverse", lambda value: value)(sources)
        self.is_tensor = isinstance(sources, Tensor)
        parts = [sources] if self.is_tensor else sources
        if not isinstance(parts, Sequence) or not all(isinstance(x, Tensor) for x in parts):
            raise ValueError(f"right_inverse gave {sources!r}; expected one Tensor or several")
        self.ntensors = len(parts)
        if self.is_tensor:
            _refill(original, sources)
            parts = [original]
        elif isinstance(original, Parameter):
            parts = [Parameter(part, original.requires_grad) for part in parts]
        for name, part in zip(self._names(), parts, strict=True):
            _register(self, name, part)
        if not unsafe:
            _check_alike(self(), model, "the parametrization")

    def _names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{i}" for i in range(self.ntensors)]

    def _originals(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._names()]

    @no_grad()
    def right_inverse(self, value: Any) -> None:
        """Sets the originals so that the result is `value`."""
        for function in reversed(self):
            if not hasattr(function, "right_inverse"):
                raise RuntimeError(f"{type(function).__name__} does not implement right_inverse")
            value = function.right_inverse(value)
        parts = [value] if self.is_tensor else value
        for original, part in zip(self._originals(), parts, strict=True):
            _refill(original, part)

    def forward(self) -> Any:
        values = self._originals()
        for function in self:
            values = [function(*values)]
        return values[0]


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether that tensor of the module is parametrised, or any."""
    table = getattr(module, "parametrizations", None)
    if not isinstance(table, ModuleDict):
        return False
    return len(table) > 0 if tensor_name is None else tensor_name in table


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was made with."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def _refuse_pickling(self: Module) -> NoReturn:
    raise RuntimeError("a parametrized module cannot be pickled; save its state_dict()")


def _own_class(base: type) -> type:
    """The properties belong to one module, so it gets a class that no other has."""
    members: dict[str, Any] = {"__getstate__": _refuse_pickling}
    if not hasattr(base, "__deepcopy__"):
        members["__deepcopy__"] = _deep_copy
    return type(f"Parametrized{base.__name__}", (base,), members)


def _deep_copy(self: Module, memo: dict[int, Any]) -> Module:
    cls: Any = _own_class(type_before_parametrizations(self))
    for name in self.parametrizations:
        setattr(cls, name, _property(name))
    twin: Module = cls.__new__(cls)
    memo[id(self)] = twin
    vars(twin).update(copy.deepcopy(vars(self), memo))
    return twin


def _property(name: str) -> property:
    def read(module: Module) -> Any:
        functions, cache = module.parametrizations[name], _thread_state.cache
        if cache is None:
            return functions()
        if functions not in cache:
            cache[functions] = functions()
        return cache[functions]

    return property(read, lambda module, value: module.parametrizations[name].right_inverse(value))


def register_parametrization(
    module: Module, tensor_name: str, parametrization: Module, *, unsafe: bool = False
) -> Module:
    """From now on the tensor is `parametrization` of what it was, at each reading.

    If that has a `right_inverse`, the tensor keeps its value and can be assigned to. Unless
    `unsafe`, it must keep its shape and dtype.
    """
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            value = getattr(module, tensor_name)
            _check_alike(parametrization(value), value, "the parametrization")
        module.parametrizations[tensor_name].append(parametrization).unsafe |= unsafe
        return module
    if tensor_name not in module._parameters and tensor_name not in module._buffers:
        raise ValueError(f"{type(module).__name__} has no parameter or buffer {tensor_name!r}")
    functions = ParametrizationList([parametrization], getattr(module, tensor_name), unsafe)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.__class__ = _own_class(type(module))
        module.parametrizations = ModuleDict()
    setattr(type(module), tensor_name, _property(tensor_name))
    module.parametrizations[tensor_name] = functions
    return module


def remove_parametrizations(
    module: Module, tensor_name: str, leave_parametrized: bool = True
) -> Module:
    """Makes it a plain tensor again: with its present value, or else with the original's."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{type(module).__name__} has no parametrization of {tensor_name!r}")
    functions = module.parametrizations[tensor_name]
    tensor, *_ = functions._originals()
    if not leave_parametrized and not functions.is_tensor:
        raise ValueError("leave_parametrized is False, but there are several originals to leave")
    if leave_parametrized:
        value = getattr(module, tensor_name).detach()
        if functions.is_tensor:
            tensor.data = value
        else:
            is_parameter = isinstance(tensor, Parameter)
            tensor = Parameter(value, tensor.requires_grad) if is_parameter else value
    base = type_before_parametrizations(module)
    delattr(type(module), tensor_name)
    del module.parametrizations[tensor_name]
    _register(module, tensor_name, tensor)
    if not is_parametrized(module):
        del module.parametrizations
        module.__class__ = base
    return module


def transfer_parametrizations_and_params(
    from_module: Module, to_module: Module, tensor_name: str | None = None
) -> Module:
    """Gives another module the same functions and originals, for one tensor or for all."""
    for name in from_module.parametrizations if is_parametrized(from_module) else ():
        if tensor_name not in (None, name):
            continue
        if not hasattr(to_module, name):
            setattr(to_module, name, Parameter(getattr(from_module, name).detach()))
        functions = from_module.parametrizations[name]
        for function in functions:
            register_parametrization(to_module, name, function)
        for original in functions._names():
            setattr(to_module.parametrizations[name], original, getattr(functions, original))
    return to_module
