"""Layers that learn the shapes of their parameters from the first input."""

from typing import Any

from rushlight._C import Tensor
from rushlight.nn.parameter import UninitializedTensorMixin, is_lazy

__all__ = ["LazyModuleMixin"]


def _uninitialized(module: Any) -> dict[str, UninitializedTensorMixin]:
    members = [*module._parameters.items(), *module._buffers.items()]
    return {name: tensor for name, tensor in members if is_lazy(tensor)}


class LazyModuleMixin:
    """Comes before a `Module` among the bases of a layer with uninitialised tensors.

    The first call runs `initialize_parameters`, and turns the layer into a `cls_to_become` if there
    is one. Loading a state dict gives the tensors their shapes too.
    """

    cls_to_become: type[Any] | None = None

    def __init__(self: Any, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # Functions of the class, since bound methods would tie the module into a cycle.
        cls = type(self)
        self._load_hook = self.register_load_state_dict_pre_hook(cls._lazy_load_hook)
        self._initialize_hook = self.register_forward_pre_hook(
            LazyModuleMixin._infer_parameters, with_kwargs=True
        )

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Takes the arguments of `forward`, and materialises what `has_uninitialized_params`."""
        raise NotImplementedError(f"{type(self).__name__} does not define initialize_parameters")

    def has_uninitialized_params(self) -> bool:
        """Whether one of the layer's own parameters or buffers has no shape yet."""
        return bool(_uninitialized(self))

    def _lazy_load_hook(self, state_dict: dict[str, Any], prefix: str, *_: Any) -> None:
        for name, tensor in _uninitialized(self).items():
            value = state_dict.get(prefix + name)
            if isinstance(value, Tensor) and not is_lazy(value):
                tensor.materialize(value.shape)

    def _infer_parameters(self: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
        self.initialize_parameters(*args, **kwargs)
        if names := [*_uninitialized(self)]:
            raise RuntimeError(f"{type(self).__name__} has not been fully initialized: {names}")
        self._initialize_hook.remove()
        self._load_hook.remove()
        del self._initialize_hook, self._load_hook
        if self.cls_to_become is not None:
            self.__class__ = self.cls_to_become
