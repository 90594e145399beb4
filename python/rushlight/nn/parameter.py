"""Tensors that a module registers when they are assigned to it."""

from collections.abc import Callable, Iterable
from typing import Any, ClassVar, NoReturn, Self, TypeGuard

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import empty
from rushlight.types import Device

__all__ = ["Buffer", "Parameter", "UninitializedBuffer", "UninitializedParameter"]


class _Marked(type):
    """A class with a `_mark` also counts the tensors that have that attribute as its instances."""

    def __instancecheck__(cls, instance: object) -> bool:
        if super().__instancecheck__(instance):
            return True
        mark = vars(cls).get("_mark")
        return mark is not None and isinstance(instance, Tensor) and vars(instance).get(mark, False)


class Parameter(Tensor, metaclass=_Marked):
    """A leaf on the memory of `data` that modules list among their `parameters`.

    Data of another subclass of `Tensor` keeps its class.
    """

    _mark = "_is_param"
    __torch_function__: ClassVar[Any] = _C._disabled_torch_function_impl

    def __new__(cls, data: Tensor | None = None, requires_grad: bool = True) -> Self:
        if data is None:
            data = empty(0)
        if not isinstance(data, Tensor):
            raise TypeError(f"Parameter: data is of type {type(data).__name__}; expected a Tensor")
        if type(data) is Tensor or issubclass(type(data), Parameter):
            return Tensor._make_subclass(cls, data, requires_grad)
        marked: Any = data.detach().requires_grad_(requires_grad)
        marked._is_param = True
        return marked  # type: ignore[no-any-return]

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        return type(self)(self.data.clone(), self.requires_grad)

    def __repr__(self) -> str:
        return f"Parameter containing:\n{self.detach().requires_grad_(self.requires_grad)!r}"


class Buffer(Tensor, metaclass=_Marked):
    """A tensor on the memory of `data` that modules list among their `buffers`."""

    _mark = "_is_buffer"
    __torch_function__: ClassVar[Any] = _C._disabled_torch_function_impl
    persistent: bool

    def __new__(cls, data: Tensor | None = None, *, persistent: bool = True) -> Self:
        marked: Any = empty(0) if data is None else data.detach().requires_grad_(data.requires_grad)
        marked._is_buffer, marked.persistent = True, persistent
        return marked  # type: ignore[no-any-return]


class UninitializedTensorMixin(Tensor):
    """A tensor that has a dtype and a device, but no shape until `materialize`."""

    cls_to_become: ClassVar[type[Tensor]]
    # All but these methods and the properties would need the elements.
    _ALLOWED = frozenset(
        {"to", "cpu", "cuda", "vulkan", "half", "bfloat16", "float", "double", "char", "short"}
        | {"int", "long", "size", "copy_", "get_device", "is_complex", "is_floating_point"}
        | {"requires_grad_", "__get__", "__set__"}
    )

    def materialize(self, shape: Any, device: Device = None, dtype: _C.dtype | None = None) -> None:
        """Becomes an ordinary parameter or buffer, with elements that are not yet set."""
        place = self.device if device is None else device
        self.data = empty(shape, device=place, dtype=dtype or self.dtype)
        self.__class__ = self.cls_to_become  # type: ignore[assignment]

    @property
    def shape(self) -> NoReturn:
        raise RuntimeError(
            f"an {type(self).__name__} has no shape yet; call its module or load_state_dict first"
        )

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: Iterable[type],
        args: Iterable[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        if func.__name__ not in cls._ALLOWED:
            raise ValueError(
                f"{func.__name__}: got an uninitialized parameter or buffer; "
                "call its lazy module or load_state_dict first"
            )
        return _C._disabled_torch_function_impl(func, types, args, kwargs)

    def __reduce_ex__(self, protocol: object) -> tuple[Any, ...]:
        return type(self), (self.requires_grad, self.device, self.dtype), vars(self)

    def __deepcopy__(self, memo: dict[Any, Any]) -> Self:
        cls, arguments, attributes = self.__reduce_ex__(None)
        twin: Self = cls(*arguments)
        vars(twin).update(attributes)
        return twin

    def __repr__(self) -> str:
        return f"<{type(self).__name__}>"


def is_lazy(param: object) -> TypeGuard[UninitializedTensorMixin]:
    """Whether this is a parameter or buffer that has no shape yet."""
    return isinstance(param, UninitializedTensorMixin)


class UninitializedParameter(UninitializedTensorMixin, Parameter):
    """A parameter whose shape its module learns from the first input."""

    cls_to_become = Parameter

    def __new__(
        cls, requires_grad: bool = True, device: Device = None, dtype: _C.dtype | None = None
    ) -> Self:
        return Tensor._make_subclass(cls, empty(0, device=device, dtype=dtype), requires_grad)


class UninitializedBuffer(UninitializedTensorMixin):
    """A buffer whose shape its module learns from the first input."""

    cls_to_become = Tensor

    def __new__(
        cls,
        requires_grad: bool = False,
        device: Device = None,
        dtype: _C.dtype | None = None,
        persistent: bool = True,
    ) -> Self:
        buffer = Tensor._make_subclass(cls, empty(0, device=device, dtype=dtype), requires_grad)
        vars(buffer).update(_is_buffer=True, persistent=persistent)
        return buffer
