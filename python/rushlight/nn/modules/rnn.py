"""Recurrent layers, and their single steps."""

import itertools
import math
import numbers
import warnings
from collections.abc import Callable
from typing import Any

from rushlight import _C
from rushlight._C import Tensor
from rushlight._C.functions import (
    empty,
    gru,
    gru_cell,
    lstm,
    lstm_cell,
    rnn_relu,
    rnn_relu_cell,
    rnn_tanh,
    rnn_tanh_cell,
)
from rushlight.nn import init
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.nn.utils.rnn import PackedSequence
from rushlight.types import Device

__all__ = ["GRU", "LSTM", "RNN", "GRUCell", "LSTMCell", "RNNBase", "RNNCell", "RNNCellBase"]

_Shape = tuple[int, int, int]

# The operator of each mode, and its number of gates.
_MODES: dict[str, tuple[Callable[..., Any], int]] = {
    "RNN_TANH": (rnn_tanh, 1),
    "RNN_RELU": (rnn_relu, 1),
    "GRU": (gru, 3),
    "LSTM": (lstm, 4),
}


def _draw_parameters(layer: Module) -> None:
    bound = 1 / math.sqrt(layer.hidden_size) if layer.hidden_size > 0 else 0
    for parameter in layer.parameters():
        init.uniform_(parameter, -bound, bound)


def _describe(layer: Module, **defaults: Any) -> str:
    values = {name: getattr(layer, name, default) for name, default in defaults.items()}
    changed = [f"{name}={value}" for name, value in values.items() if value != defaults[name]]
    return ", ".join([str(layer.input_size), str(layer.hidden_size), *changed])


def _states_in(hx: Any, count: int, rank: int) -> tuple[Tensor, ...]:
    """An LSTM has two states, and the others one."""
    states = (hx,) if isinstance(hx, Tensor) else tuple(hx)
    if len(states) != count or any(state.ndim != rank for state in states):
        raise RuntimeError(
            f"hx has the shapes {[[*state.shape] for state in states]}; "
            f"expected {count} of {rank} dimensions for this input"
        )
    return states


class RNNBase(Module):
    """Layers that run over a sequence, each on the outputs of the one before, after `dropout`."""

    def __init__(
        self,
        mode: str,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: Device = None,
        dtype: _C.dtype | None = None,
    ) -> None:
        super().__init__()
        self.mode, self.input_size, self.hidden_size = mode, input_size, hidden_size
        self.num_layers, self.bias, self.batch_first = num_layers, bias, batch_first
        self.dropout, self.bidirectional, self.proj_size = dropout, bidirectional, proj_size
        self._check_options()
        self.dropout = float(dropout)

        suffixes = ("", "_reverse") if bidirectional else ("",)
        sums, output = _MODES[mode][1] * hidden_size, proj_size or hidden_size
        self._all_weights: list[list[str]] = []
        for layer, suffix in itertools.product(range(num_layers), suffixes):
            features = output * len(suffixes) if layer else input_size
            shapes = {"weight_ih": [sums, features], "weight_hh": [sums, output]}
            shapes |= {"bias_ih": [sums], "bias_hh": [sums]} if bias else {}
            shapes |= {"weight_hr": [proj_size, hidden_size]} if proj_size else {}
            self._all_weights.append([f"{kind}_l{layer}{suffix}" for kind in shapes])
            for name, shape in zip(self._all_weights[-1], shapes.values(), strict=True):
                setattr(self, name, Parameter(empty(shape, device=device, dtype=dtype)))
        self._flat_weights_names = [*itertools.chain(*self._all_weights)]
        self.reset_parameters()

    def _check_options(self) -> None:
        if self.mode not in _MODES:
            raise ValueError(f"mode is {self.mode!r}; expected one of {[*_MODES]}")
        for name, kind in (("hidden_size", int), ("bias", bool), ("batch_first", bool)):
            if not isinstance(getattr(self, name), kind):
                raise TypeError(f"{name} is {getattr(self, name)!r}; expected a {kind.__name__}")
        for name in ("input_size", "hidden_size", "num_layers"):
            if getattr(self, name) <= 0:
                raise ValueError(f"{name} is {getattr(self, name)}; expected a positive number")
        is_number = isinstance(self.dropout, numbers.Real) and not isinstance(self.dropout, bool)
        if not (is_number and 0 <= self.dropout <= 1):
            raise ValueError(f"dropout is {self.dropout!r}; expected a probability")
        if self.proj_size and not (self.mode == "LSTM" and 0 < self.proj_size < self.hidden_size):
            raise ValueError(
                f"proj_size is {self.proj_size}; expected 0, or in an LSTM less than hidden_size"
            )
        if self.dropout and self.num_layers == 1:
            warnings.warn("dropout acts between layers, and num_layers is 1", stacklevel=4)

    def reset_parameters(self) -> None:
        _draw_parameters(self)

    def flatten_parameters(self) -> None:
        """A hint: the weights are used where they lie."""

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters of each layer in each direction."""
        return [[getattr(self, name) for name in names] for names in self._all_weights]

    @property
    def _flat_weights(self) -> list[Tensor]:
        return [getattr(self, name) for name in self._flat_weights_names]

    def permute_hidden(self, hx: Any, permutation: Tensor | None) -> Any:
        """Reorders the batch of one state or of several."""
        if isinstance(hx, Tensor):
            return hx if permutation is None else hx.index_select(1, permutation)
        return tuple(self.permute_hidden(state, permutation) for state in hx)

    def get_expected_hidden_size(self, input: Tensor, batch_sizes: Tensor | None) -> _Shape:
        """The shape of the hidden state for a padded batch, or for a packed one's data."""
        batch = input.size(int(not self.batch_first)) if batch_sizes is None else batch_sizes[0]
        return len(self._all_weights), int(batch), self.proj_size or self.hidden_size

    def _state_shapes(self, input: Tensor, batch_sizes: Tensor | None) -> list[_Shape]:
        hidden = self.get_expected_hidden_size(input, batch_sizes)
        return [hidden, (*hidden[:2], self.hidden_size)] if self.mode == "LSTM" else [hidden]

    def check_input(self, input: Tensor, batch_sizes: Tensor | None) -> None:
        rank = 3 if batch_sizes is None else 2
        if input.ndim != rank or input.size(-1) != self.input_size:
            raise RuntimeError(
                f"input has shape {[*input.shape]}; expected {rank} dimensions, of which the last "
                f"is the input_size, {self.input_size}"
            )

    def check_hidden_size(
        self, hx: Tensor, expected_hidden_size: _Shape, msg: str = "Expected hidden size {}, got {}"
    ) -> None:
        if hx.shape != expected_hidden_size:
            raise RuntimeError(msg.format(expected_hidden_size, [*hx.shape]))

    def check_forward_args(self, input: Tensor, hidden: Any, batch_sizes: Tensor | None) -> None:
        """Checks the shapes of a batch and of its first states."""
        self.check_input(input, batch_sizes)
        shapes = self._state_shapes(input, batch_sizes)
        for state, shape in zip(_states_in(hidden, len(shapes), 3), shapes, strict=True):
            self.check_hidden_size(state, shape)

    def _run(
        self, input: Tensor, hx: Any, batch_sizes: Tensor | None = None, order: Tensor | None = None
    ) -> Any:
        if hx is None:
            zeros = [input.new_zeros(shape) for shape in self._state_shapes(input, batch_sizes)]
            hx = zeros if self.mode == "LSTM" else zeros[0]
        else:
            self.check_forward_args(input, hx, batch_sizes)
            hx = self.permute_hidden(hx, order)
        operator, weights = _MODES[self.mode][0], self._flat_weights
        options = self.bias, self.num_layers, self.dropout, self.training, bool(self.bidirectional)
        if batch_sizes is None:
            return operator(input, hx, weights, *options, self.batch_first)
        return operator(input, batch_sizes, hx, weights, *options)

    def forward(self, input: Any, hx: Any = None) -> tuple[Any, Any]:
        """The last layer's output at each step, and every layer's last state."""
        is_pair = self.mode == "LSTM"
        if isinstance(input, PackedSequence):
            rows, *last = self._run(input.data, hx, input.batch_sizes, input.sorted_indices)
            output: Any = input._replace(data=rows)
            last = self.permute_hidden(last, input.unsorted_indices)
        elif input.ndim == 3:
            output, *last = self._run(input, hx)
        elif input.ndim == 2:
            if hx is not None:
                states = [state.unsqueeze(1) for state in _states_in(hx, 1 + is_pair, 2)]
                hx = states if is_pair else states[0]
            batch_dim = int(not self.batch_first)
            output, *last = self._run(input.unsqueeze(batch_dim), hx)
            output, last = output.squeeze(batch_dim), [state.squeeze(1) for state in last]
        else:
            raise ValueError(f"input has shape {[*input.shape]}; expected 2 or 3 dimensions")
        return output, tuple(last) if is_pair else last[0]

    def extra_repr(self) -> str:
        return _describe(
            self,
            proj_size=0,
            num_layers=1,
            bias=True,
            batch_first=False,
            dropout=0,
            bidirectional=False,
        )


class RNN(RNNBase):
    """Elman's layers. `nonlinearity`, which follows `num_layers`, is "tanh" or "relu"."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        nonlinearity = args[3] if len(args) > 3 else kwargs.pop("nonlinearity", "tanh")
        if nonlinearity not in ("tanh", "relu"):
            raise ValueError(f"nonlinearity is {nonlinearity!r}; expected 'tanh' or 'relu'")
        super().__init__(f"RNN_{nonlinearity.upper()}", *args[:3], *args[4:], **kwargs)
        self.nonlinearity = nonlinearity


class LSTM(RNNBase):
    """Long short-term memory. Its state is a pair; `proj_size` narrows the first of them."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("LSTM", *args, **kwargs)

    def get_expected_cell_size(self, input: Tensor, batch_sizes: Tensor | None) -> _Shape:
        """`get_expected_hidden_size` for the second state."""
        return self._state_shapes(input, batch_sizes)[1]


class GRU(RNNBase):
    """Gated recurrent units."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__("GRU", *args, **kwargs)


class RNNCellBase(Module):
    """One time step of one layer, with `num_chunks` gates."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool,
        num_chunks: int,
        device: Device = None,
        dtype: _C.dtype | None = None,
    ) -> None:
        super().__init__()
        self.input_size, self.hidden_size, self.bias = input_size, hidden_size, bias

        def parameter(*columns: int) -> Parameter:
            return Parameter(empty(num_chunks * hidden_size, *columns, device=device, dtype=dtype))

        self.weight_ih, self.weight_hh = parameter(input_size), parameter(hidden_size)
        for name in ("bias_ih", "bias_hh"):
            self.register_parameter(name, parameter() if bias else None)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _draw_parameters(self)

    def _step(self, operator: Callable[..., Any], input: Tensor, hx: Any) -> Any:
        is_pair = operator is lstm_cell
        if input.ndim not in (1, 2):
            raise ValueError(f"input has shape {[*input.shape]}; expected 1 or 2 dimensions")
        if hx is None:
            zeros = input.new_zeros(*input.shape[:-1], self.hidden_size)
            hx = (zeros, zeros) if is_pair else zeros
        if input.ndim == 2:
            return operator(input, hx, self.weight_ih, self.weight_hh, self.bias_ih, self.bias_hh)
        result = self._step(operator, input[None], [x[None] for x in hx] if is_pair else hx[None])
        return (result[0][0], result[1][0]) if is_pair else result[0]

    def extra_repr(self) -> str:
        return _describe(self, bias=True, nonlinearity="tanh")


class RNNCell(RNNCellBase):
    """One step of `RNN`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: Device = None,
        dtype: _C.dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 1, device, dtype)
        self.nonlinearity = nonlinearity

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Any:
        if self.nonlinearity not in ("tanh", "relu"):
            raise RuntimeError(f"nonlinearity is {self.nonlinearity!r}; expected 'tanh' or 'relu'")
        operator = rnn_tanh_cell if self.nonlinearity == "tanh" else rnn_relu_cell
        return self._step(operator, input, hx)


class LSTMCell(RNNCellBase):
    """One step of `LSTM`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: _C.dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 4, device, dtype)

    def forward(self, input: Tensor, hx: tuple[Tensor, Tensor] | None = None) -> tuple[Tensor, ...]:
        return tuple(self._step(lstm_cell, input, hx))


class GRUCell(RNNCellBase):
    """One step of `GRU`."""

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: Device = None,
        dtype: _C.dtype | None = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, 3, device, dtype)

    def forward(self, input: Tensor, hx: Tensor | None = None) -> Any:
        return self._step(gru_cell, input, hx)
