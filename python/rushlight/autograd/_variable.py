"""The wrapper that tensors needed before they had gradients themselves."""

from rushlight._C import Tensor


class _EveryTensor(type):
    def __instancecheck__(cls, instance: object) -> bool:
        return isinstance(instance, Tensor)


class Variable(metaclass=_EveryTensor):
    """Gives a new leaf on the memory of `data`. Every tensor counts as an instance.

    As in PyTorch, `volatile` has no effect.
    """

    def __new__(  # type: ignore[misc]
        cls, data: Tensor, requires_grad: bool = False, volatile: bool = False
    ) -> Tensor:
        return Tensor._make_subclass(Tensor, data, requires_grad)
