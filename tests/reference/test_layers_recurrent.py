"""Recurrent layers, packed sequences and reparametrised weights against PyTorch's."""

import pytest
import torch

import rushlight
from layers import check_signature, compare_layer, twins
from mirror import Mirror, leaves, to_torch


def randn(*shape):
    return torch.randn(shape, generator=torch.Generator().manual_seed(1)).requires_grad_()


X = randn(5, 3, 4)
LAYERS = {
    "tanh": (lambda nn: nn.RNN(4, 6, 2), X, randn(2, 3, 6)),
    "relu": (lambda nn: nn.RNN(4, 6, 1, "relu", False, True, bidirectional=True), X),
    "gru": (lambda nn: nn.GRU(4, 6, 2, batch_first=True, bidirectional=True), X, randn(4, 5, 6)),
    "gru_plain": (lambda nn: nn.GRU(4, 1, bias=False), randn(5, 4), randn(1, 1)),
    "lstm": (lambda nn: nn.LSTM(4, 6, 2, dropout=1.0), X, (randn(2, 3, 6), randn(2, 3, 6))),
    "lstm_projected": (lambda nn: nn.LSTM(4, 6, 2, proj_size=2, bidirectional=True), X),
    "lstm_single": (lambda nn: nn.LSTM(4, 6, bias=False, batch_first=True), randn(5, 4)),
    "lstm_empty": (lambda nn: nn.LSTM(4, 6, proj_size=2), randn(5, 0, 4)),
    "tanh_cell": (lambda nn: nn.RNNCell(4, 6), randn(3, 4), randn(3, 6)),
    "relu_cell": (lambda nn: nn.RNNCell(4, 6, False, "relu"), randn(4)),
    "gru_cell": (lambda nn: nn.GRUCell(4, 6), randn(3, 4), randn(3, 6)),
    "lstm_cell": (lambda nn: nn.LSTMCell(4, 6), randn(3, 4), (randn(3, 6), randn(3, 6))),
    "lstm_cell_single": (lambda nn: nn.LSTMCell(4, 6), randn(4), (randn(6), randn(6))),
}


def ready_made(name, layer, *args, **kwargs):
    return lambda nn: getattr(nn.utils.parametrizations, name)(layer(nn), *args, **kwargs)


REPARAMETRISED = {
    "weight_norm": lambda nn: nn.utils.weight_norm(nn.Conv1d(3, 2, 2)),
    "weight_norm_whole": lambda nn: nn.utils.weight_norm(nn.GRU(4, 2), "weight_hh_l0", None),
    "spectral_norm": lambda nn: nn.utils.spectral_norm(nn.ConvTranspose1d(3, 2, 2)),
    "new_weight_norm": ready_made("weight_norm", lambda nn: nn.Conv1d(3, 2, 2), dim=2),
    "new_spectral_norm": ready_made("spectral_norm", lambda nn: nn.Conv1d(3, 2, 2), "weight", 2),
    "orthogonal": ready_made("orthogonal", lambda nn: nn.Linear(4, 4)),
    "cayley": ready_made("orthogonal", lambda nn: nn.Linear(4, 2), orthogonal_map="cayley"),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name, device):
    compare_layer(*LAYERS[name], device=device)


@pytest.mark.parametrize("name", ["RNNBase", "RNNCell", "LSTMCell", "GRUCell", "DataParallel"])
def test_signature(name):
    check_signature(name)


def assert_same_results_and_gradients(run, ours, theirs, device):
    found = []
    for library, layer, x in ((rushlight, ours, Mirror(device)(X)), (torch, theirs, X)):
        results = [each for each in leaves(run(library, layer, x)) if each is not None]
        loss = sum(each.sin().sum() for each in results if each.requires_grad)
        found.append([*results, *library.autograd.grad(loss, [x, *layer.parameters()])])
    torch.testing.assert_close(to_torch(found[0]), found[1], rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize("name", REPARAMETRISED)
def test_reparametrised(name, device):
    layers = twins(REPARAMETRISED[name], device)
    assert_same_results_and_gradients(lambda _, layer, x: (layer(x), layer(x)), *layers, device)


@pytest.mark.parametrize("kind", ["RNN", "GRU", "LSTM"])
@pytest.mark.parametrize("lengths", [[5, 5, 5], [4, 2, 1], [2, 3, 1, 3, 2]])
def test_packed(kind, lengths, device):
    def run(library, layer, x):
        rnn, is_mixed = library.nn.utils.rnn, len(lengths) == 5
        packed = rnn.pack_padded_sequence(x, lengths, is_mixed, enforce_sorted=not is_mixed)
        output, last = layer(packed, layer(packed)[1])
        return output, last, rnn.pad_packed_sequence(output, not is_mixed, 7.0, total_length=6)

    layers = twins(lambda nn: getattr(nn, kind)(4, 3, 2, bidirectional=True), device)
    assert_same_results_and_gradients(run, *layers, device)
