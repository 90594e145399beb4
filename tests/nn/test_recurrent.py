"""Recurrent layers against the equations in NumPy, and the packing of sequences."""

import numpy as np
import pytest
from scipy.special import expit

import rushlight as torch
from rushlight import nn
from rushlight.nn.utils import rnn
from support import require, to_numpy

KINDS = [("RNN", {}), ("RNN", {"nonlinearity": "relu"}), ("GRU", {}), ("LSTM", {})]
KINDS.append(("LSTM", {"proj_size": 2}))


def one_direction(layer, weights, rows):
    w_ih, w_hh, b_ih, b_hh, *w_hr = (to_numpy(w.detach()).astype(float) for w in weights)
    h, c, outputs = np.zeros(w_hh.shape[1]), 0, []
    for row in rows:
        seen, kept = w_ih @ row + b_ih, w_hh @ h + b_hh
        if layer.mode == "LSTM":
            i, f, g, o = np.split(seen + kept, 4)
            c = expit(f) * c + expit(i) * np.tanh(g)
            h = expit(o) * np.tanh(c)
            h = w_hr[0] @ h if w_hr else h
        elif layer.mode == "GRU":
            r, z, _ = np.split(expit(seen + kept), 3)
            h = (1 - z) * np.tanh(np.split(seen, 3)[2] + r * np.split(kept, 3)[2]) + z * h
        else:
            h = np.tanh(seen + kept) if layer.mode == "RNN_TANH" else np.maximum(seen + kept, 0)
        outputs.append(h)
    return np.array(outputs)


@pytest.mark.parametrize(("kind", "options"), KINDS)
@pytest.mark.parametrize(("dtype", "tolerance"), [("float32", 1e-5), ("bfloat16", 4e-2)])
def test_each_packed_sequence_follows_the_equations(kind, options, dtype, tolerance, device):
    torch.manual_seed(0)
    place = {"device": device, "dtype": require(device, dtype)}
    layer = getattr(nn, kind)(3, 19, bidirectional=True, **options, **place)
    sequences = [torch.randn(length, 3, **place) for length in (2, 6, 1, 6)]
    output, last = layer(rnn.pack_sequence(sequences, enforce_sorted=False))
    last = to_numpy((last[0] if kind == "LSTM" else last).detach())
    for index, result in enumerate(rnn.unpack_sequence(output)):
        rows = to_numpy(sequences[index])
        ahead = one_direction(layer, layer.all_weights[0], rows)
        behind = one_direction(layer, layer.all_weights[1], rows[::-1])
        expected = np.hstack([ahead, behind[::-1]])
        np.testing.assert_allclose(to_numpy(result.detach()), expected, atol=tolerance)
        np.testing.assert_allclose(last[:, index], [ahead[-1], behind[-1]], atol=tolerance)


@pytest.mark.parametrize(("kind", "options"), KINDS)
@pytest.mark.parametrize("lengths", [[3, 3], [3, 1]])
def test_first_and_second_derivatives(kind, options, lengths):
    torch.manual_seed(0)
    layer = getattr(nn, kind)(1, 3, bidirectional=True, dtype=torch.float64, **options)
    names = [name for name, _ in layer.named_parameters() if name.endswith("reverse")]

    def run(x, *weights):
        packed, values = (
            rnn.pack_padded_sequence(x, lengths),
            dict(zip(names, weights, strict=True)),
        )
        # The second call's first state depends on the weights too.
        first = nn.utils.stateless.functional_call(layer, values, (packed,))[1]
        output, last = nn.utils.stateless.functional_call(layer, values, (packed, first))
        return output.data.sin().sum() + last[-1].cos().sum()

    x = torch.randn(3, 2, 1, dtype=torch.float64, requires_grad=True)
    inputs = (x, *(getattr(layer, name) for name in names))
    assert torch.autograd.gradcheck(run, inputs)
    recorded = torch.autograd.grad(run(*inputs), inputs, create_graph=True)
    torch.testing.assert_close(recorded, torch.autograd.grad(run(*inputs), inputs))
    assert torch.autograd.gradgradcheck(
        lambda x, w: run(x, inputs[1], w, *inputs[3:]), inputs[:3:2]
    )


def test_the_output_may_be_overwritten_and_autocast_applies(device):
    layer, x = nn.LSTM(3, 4, device=device), torch.randn(5, 2, 3, device=device)
    with torch.autocast(device, torch.bfloat16):
        output, _ = layer(x)
    assert output.dtype == torch.bfloat16
    output.mul_(2).sum().backward()
    assert layer.weight_hh_l0.grad.dtype == torch.float32


def test_dropout_acts_between_layers_in_training():
    layer, x = nn.GRU(3, 8, 2, dropout=0.5), torch.randn(5, 2, 3)
    (first, first_states), (second, second_states) = layer(x), layer(x)
    assert first.all()
    assert not first.equal(second)
    assert first_states[0].equal(second_states[0])
    assert layer.eval()(x)[0].equal(layer(x)[0])


def test_meta():
    output, (h, c) = nn.LSTM(3, 4, 2, proj_size=2, device="meta")(torch.empty(5, 7, 3).to("meta"))
    assert (output.shape, h.shape, c.shape) == ((5, 7, 2), (2, 7, 2), (2, 7, 4))


def test_padding():
    pieces = [torch.tensor([1, 2]), torch.tensor([], dtype=torch.int64), torch.tensor([3])]
    assert rnn.pad_sequence(pieces, padding_value=-1).tolist() == [[1, -1, 3], [2, -1, -1]]
    assert rnn.pad_sequence(pieces, True, padding_side="left").tolist() == [[1, 2], [0, 0], [0, 3]]


def packed(*batch_sizes):
    return rnn.PackedSequence(torch.ones(4, 3), torch.tensor(batch_sizes))


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: nn.GRU(3, 4)(torch.ones(5, 2, 7)), RuntimeError, "7 features"),
        (lambda: nn.GRU(3, 4)(torch.ones(0, 2, 3)), RuntimeError, "empty"),
        (lambda: nn.GRU(3, 4)(torch.ones(3)), ValueError, "2 or 3"),
        (lambda: nn.GRU(3, 4)(torch.ones(5, 2, 3).double()), RuntimeError, "float64"),
        (lambda: nn.GRU(3, 4)(torch.ones(5, 2, 3), torch.ones(1, 1, 4)), RuntimeError, "hidden"),
        (lambda: nn.LSTM(3, 4)(torch.ones(5, 2, 3), torch.ones(1, 2, 4)), RuntimeError, "hx"),
        (lambda: nn.GRUCell(3, 4)(torch.ones(2, 3), torch.ones(1, 4)), RuntimeError, "hidden"),
        (lambda: nn.GRU(3, 4)(packed(1, 3)), RuntimeError, "never rise"),
        (lambda: nn.GRU(3, 4)(packed(3, 3)), RuntimeError, "add up"),
        (lambda: nn.GRU(3, 4, proj_size=2), ValueError, "proj_size"),
        (lambda: nn.RNN(3, 4, 2, dropout=2), ValueError, "probability"),
        (lambda: rnn.pack_padded_sequence(torch.ones(3, 2), [1, 2]), RuntimeError, "sorted"),
        (lambda: rnn.pack_padded_sequence(torch.ones(3, 2), [4, 2]), RuntimeError, "from 1 to 3"),
        (lambda: rnn.pad_packed_sequence(packed(2, 2), total_length=1), ValueError, "at least 2"),
    ],
)
def test_bad_input(call, error, words):
    with pytest.raises(error, match=words):
        call()
