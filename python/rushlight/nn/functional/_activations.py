"""The activation functions."""

import warnings

from rushlight._C import Tensor, _nn
from rushlight._C import dtype as _dtype
from rushlight._C import functions as _native

__all__ = [
    "celu",
    "celu_",
    "elu",
    "elu_",
    "gelu",
    "glu",
    "gumbel_softmax",
    "hardshrink",
    "hardsigmoid",
    "hardswish",
    "hardtanh",
    "hardtanh_",
    "leaky_relu",
    "leaky_relu_",
    "log_softmax",
    "logsigmoid",
    "mish",
    "prelu",
    "relu",
    "relu6",
    "relu_",
    "rrelu",
    "rrelu_",
    "selu",
    "selu_",
    "sigmoid",
    "silu",
    "softmax",
    "softmin",
    "softplus",
    "softshrink",
    "softsign",
    "tanh",
    "tanhshrink",
    "threshold",
    "threshold_",
]

celu_ = _native.celu_
elu_ = _nn.elu_
gelu = _nn.gelu
glu = _nn.glu
hardshrink = _native.hardshrink
hardtanh_ = _nn.hardtanh_
leaky_relu_ = _nn.leaky_relu_
logsigmoid = _nn.log_sigmoid
prelu = _native.prelu
relu_ = Tensor.relu_
rrelu_ = _native.rrelu_
selu_ = _native.selu_
sigmoid = _native.sigmoid
softplus = _nn.softplus
softshrink = _nn.softshrink
softsign = _nn.softsign
tanh = _native.tanh
tanhshrink = _nn.tanhshrink
threshold_ = _native.threshold_


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """The larger of each element and zero."""
    return input.relu_() if inplace else _native.relu(input)


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """`input` clamped to the range from 0 to 6."""
    return _nn.relu6_(input) if inplace else _nn.relu6(input)


def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """`input` where it is above `threshold`, and elsewhere `value`."""
    return (threshold_ if inplace else _native.threshold)(input, threshold, value)


def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """`input` clamped to a range."""
    return (hardtanh_ if inplace else _nn.hardtanh)(input, min_val, max_val)


def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and elsewhere `negative_slope` times that."""
    return (leaky_relu_ if inplace else _nn.leaky_relu)(input, negative_slope)


def rrelu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    inplace: bool = False,
) -> Tensor:
    """`leaky_relu` with uniformly drawn slopes in training, and otherwise their mean."""
    return (rrelu_ if inplace else _native.rrelu)(input, lower, upper, training)


def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and elsewhere `alpha * expm1(input)`."""
    return elu_(input, alpha) if inplace else _nn.elu(input, alpha)


def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """`input` where it is positive, and elsewhere `alpha * expm1(input / alpha)`."""
    return celu_(input, alpha) if inplace else _native.celu(input, alpha)


def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    return selu_(input) if inplace else _native.selu(input)


def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * sigmoid(input)`."""
    return _nn.silu_(input) if inplace else _nn.silu(input)


def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * tanh(softplus(input))`."""
    return _nn.mish_(input) if inplace else _nn.mish(input)


def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """`relu6(input + 3) / 6`."""
    return _nn.hardsigmoid_(input) if inplace else _nn.hardsigmoid(input)


def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """`input * hardsigmoid(input)`."""
    return _nn.hardswish_(input) if inplace else _nn.hardswish(input)


def _implicit_dim(name: str, input: Tensor, stacklevel: int) -> int:
    dim = 0 if input.ndim in (0, 1, 3) else 1
    if not 0 <= stacklevel < 2**31:
        raise ValueError(f"{name}: _stacklevel is {stacklevel}; expected a count of frames")
    warnings.warn(f"{name}: leaving out dim is deprecated; it is {dim} here", stacklevel=stacklevel)
    return dim


def softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _dtype | None = None
) -> Tensor:
    """`exp(input)`, scaled so that it sums to 1 along `dim`."""
    if dim is None:
        dim = _implicit_dim("softmax", input, _stacklevel)
    return input.softmax(dim, dtype)


def log_softmax(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _dtype | None = None
) -> Tensor:
    """The logarithm of `softmax`, with no underflow on the way."""
    if dim is None:
        dim = _implicit_dim("log_softmax", input, _stacklevel)
    return input.log_softmax(dim, dtype)


def softmin(
    input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: _dtype | None = None
) -> Tensor:
    """`softmax(-input)`."""
    if dim is None:
        dim = _implicit_dim("softmin", input, _stacklevel)
    return _nn.softmin(input, dim, dtype)


def gumbel_softmax(
    logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1
) -> Tensor:
    """A differentiable draw from a categorical distribution; one-hot if `hard`. `eps` is unused."""
    return _nn.gumbel_softmax(logits, tau, hard, dim)
