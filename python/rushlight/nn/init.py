"""Fills tensors with a layer's first values, in place and unrecorded. Each returns its tensor."""

import math

from rushlight._C import Generator, Tensor, float32, promote_types
from rushlight._C.functions import where
from rushlight._members import overridable
from rushlight.autograd import no_grad
from rushlight.linalg import qr
from rushlight.special import log_ndtr, ndtri

_GAINS = {"linear": 1, "sigmoid": 1, "tanh": 5 / 3, "relu": math.sqrt(2), "selu": 3 / 4}
_GAINS |= {f"conv{kind}{dims}d": 1 for kind in ("", "_transpose") for dims in (1, 2, 3)}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that keeps the variance through a function. `param` is a leaky ReLU's slope."""
    if nonlinearity == "leaky_relu":
        slope = 0.01 if param is None else param
        if isinstance(slope, bool) or not isinstance(slope, int | float):
            raise ValueError(f"calculate_gain: the slope is {slope!r}; expected a number")
        return math.sqrt(2 / (1 + slope * slope))
    if nonlinearity not in _GAINS:
        raise ValueError(
            f"calculate_gain: got {nonlinearity!r}; expected one of {[*_GAINS, 'leaky_relu']}"
        )
    return _GAINS[nonlinearity]


def _check_dims(name: str, tensor: Tensor, least: int, most: float = math.inf) -> None:
    if not least <= tensor.ndim <= most:
        wanted = {least: least, math.inf: f"at least {least}"}.get(most, f"{least} to {most}")
        raise ValueError(
            f"{name}: the tensor has shape {[*tensor.shape]}; expected {wanted} dimensions"
        )


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    _check_dims("fan in and fan out", tensor, 2)
    outputs, inputs, *window = tensor.shape
    return inputs * math.prod(window), outputs * math.prod(window)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"mode is {mode!r}; expected 'fan_in' or 'fan_out'")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


@no_grad()
def _no_grad_uniform_(
    tensor: Tensor, a: float, b: float, generator: Generator | None = None
) -> Tensor:
    return tensor.uniform_(a, b, generator=generator)


@no_grad()
def _no_grad_normal_(
    tensor: Tensor, mean: float, std: float, generator: Generator | None = None
) -> Tensor:
    return tensor.normal_(mean, std, generator=generator)


@no_grad()
def _no_grad_fill_(tensor: Tensor, val: float) -> Tensor:
    return tensor.fill_(val)


@overridable
def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform between `a` and `b`."""
    return _no_grad_uniform_(tensor, a, b, generator)


@overridable
def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Normal."""
    return _no_grad_normal_(tensor, mean, std, generator)


@no_grad()
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Normal, given that the value lies between `a` and `b`."""
    if not (a <= b and std > 0):
        raise ValueError(f"trunc_normal_: got a={a}, b={b}, std={std}; expected a <= b and std > 0")
    # Small probabilities are exact and those near 1 are not, so an upper tail is mirrored.
    scale = -std if a - mean > mean - b else std
    low, high = sorted(math.erfc((mean - end) / scale / math.sqrt(2)) / 2 for end in (a, b))
    if high == 0:
        raise ValueError(
            f"trunc_normal_: [{a}, {b}] has no probability for mean={mean}, std={std}; "
            "expected bounds within 38 standard deviations"
        )
    # Neither end is drawn, since a bound far out has the chance 0 or 1 and an infinite quantile.
    shares = _scratch(tensor, tensor.shape).uniform_(generator=generator).clamp_(2**-25, 1 - 2**-24)
    if high < 1e-30 and shares.dtype is float32:
        drawn = _far_quantiles(shares.mul_(1 - low / high).add_(low / high).log_() + math.log(high))
    else:
        drawn = ndtri(shares.mul_(high - low).add_(low))
    return tensor.copy_(drawn.mul_(scale).add_(mean).clamp_(a, b))


def _far_quantiles(log_chances: Tensor) -> Tensor:
    """`ndtri` of chances too small for float32, by Newton's method on their logarithms."""
    x = -(-2 * log_chances).sqrt()
    for _ in range(3):
        x += (log_ndtr(x) - log_chances) / (x + 1 / x)
    return x


def _scratch(tensor: Tensor, shape: tuple[int, ...]) -> Tensor:
    return tensor.new_empty(shape, dtype=promote_types(tensor.dtype, float32))


@overridable
def constant_(tensor: Tensor, val: float) -> Tensor:
    """`val` everywhere."""
    return _no_grad_fill_(tensor, val)


def ones_(tensor: Tensor) -> Tensor:
    """One everywhere."""
    return _no_grad_fill_(tensor, 1)


def zeros_(tensor: Tensor) -> Tensor:
    """Zero everywhere."""
    return _no_grad_fill_(tensor, 0)


@no_grad()
def eye_(tensor: Tensor) -> Tensor:
    """The matrix with which a linear layer passes its inputs on."""
    _check_dims("eye_", tensor, 2, 2)
    tensor.zero_().diagonal().fill_(1)
    return tensor


@no_grad()
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """The weight with which each group of a convolution passes its inputs on."""
    _check_dims("dirac_", tensor, 3, 5)
    if groups < 1:
        raise ValueError(f"dirac_: groups is {groups}; expected at least 1")
    if len(tensor) % groups:
        raise ValueError(f"dirac_: got {len(tensor)} outputs; expected a multiple of {groups}")
    centres = tensor.zero_()[(..., *(size // 2 for size in tensor.shape[2:]))]
    centres.unflatten(0, (groups, len(tensor) // groups)).diagonal(0, 1, 2).fill_(1)
    return tensor


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform with the variance `2 gain² / (fan_in + fan_out)` (Glorot and Bengio, 2010)."""
    bound = math.sqrt(3) * _xavier_std(tensor, gain)
    return _no_grad_uniform_(tensor, -bound, bound, generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Normal with the variance of `xavier_uniform_`."""
    return _no_grad_normal_(tensor, 0, _xavier_std(tensor, gain), generator)


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    if tensor.numel() == 0:
        return 0
    return calculate_gain(nonlinearity, a) / math.sqrt(_calculate_correct_fan(tensor, mode))


@overridable
def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Uniform with the variance `gain² / fan` (He and others, 2015). `a` is the leak's slope."""
    bound = math.sqrt(3) * _kaiming_std(tensor, a, mode, nonlinearity)
    return _no_grad_uniform_(tensor, -bound, bound, generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Normal with the variance of `kaiming_uniform_`."""
    return _no_grad_normal_(tensor, 0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


@no_grad()
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """`gain` times a uniformly drawn matrix with orthonormal rows or columns, one row an output."""
    _check_dims("orthogonal_", tensor, 2)
    if tensor.numel() == 0:
        return tensor
    noise = _scratch(tensor, tensor.shape).normal_(generator=generator).flatten(1)
    is_wide = noise.shape[0] < noise.shape[1]
    q, r = qr(noise.T if is_wide else noise)
    # Without these signs the distribution is not uniform (Mezzadri, 2007).
    q = where(r.diagonal().real < 0, -q, q) * gain
    return tensor.copy_((q.T if is_wide else q).reshape(tensor.shape))


@no_grad()
def sparse_(
    tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None
) -> Tensor:
    """Normal, but for the share `sparsity` of each column, which is zero (Martens, 2010)."""
    _check_dims("sparse_", tensor, 2, 2)
    if not 0 <= sparsity <= 1:
        raise ValueError(f"sparse_: sparsity is {sparsity}; expected a share from 0 to 1")
    order = _scratch(tensor, tensor.shape).uniform_(generator=generator).argsort(0)
    tensor.normal_(0, std, generator=generator)
    return tensor.masked_fill_(order < math.ceil(sparsity * len(tensor)), 0)


# The spellings of older scripts.
uniform, normal, constant, eye, dirac, sparse = uniform_, normal_, constant_, eye_, dirac_, sparse_
xavier_uniform, xavier_normal, orthogonal = xavier_uniform_, xavier_normal_, orthogonal_
kaiming_uniform, kaiming_normal = kaiming_uniform_, kaiming_normal_
_no_grad_trunc_normal_, _no_grad_zero_ = trunc_normal_, zeros_
