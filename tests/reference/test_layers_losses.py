"""Linear layers, embeddings, distances and losses against PyTorch's."""

import inspect
import operator

import pytest
import torch

import rushlight
from layers import check_signature, compare_layer, twins
from mirror import Mirror, to_torch
from rushlight.nn.functional import _linear, _losses, _margin_losses

torch.manual_seed(0)
A, B, C = (torch.randn(4, 5, requires_grad=True) for _ in range(3))
P, Q = (torch.rand(4, 5).requires_grad_() for _ in range(2))
LABELS, SIGNS = torch.tensor([1, 4, 0, 1]), torch.tensor([1.0, -1, -1, 1])
STEPS = torch.randn(6, 2, 5, requires_grad=True)
WEIGHT = torch.rand(5)

# The layer, the arguments of its constructor, and those of its call.
LAYERS = [
    ("Identity", {"unused": 1}, [A]),
    ("Linear", {"in_features": 5, "out_features": 3}, [STEPS]),
    ("Linear", {"in_features": 5, "out_features": 3, "bias": False}, [A]),
    ("Bilinear", {"in1_features": 5, "in2_features": 5, "out_features": 2}, [A, B]),
    ("Embedding", {"num_embeddings": 5, "embedding_dim": 3}, [LABELS]),
    (
        "Embedding",
        {"num_embeddings": 5, "embedding_dim": 3, "padding_idx": -1, "max_norm": 1.0}
        | {"norm_type": 1.0, "scale_grad_by_freq": True},
        [LABELS],
    ),
    ("EmbeddingBag", {"num_embeddings": 5, "embedding_dim": 3}, [LABELS.view(2, 2)]),
    (
        "EmbeddingBag",
        {"num_embeddings": 5, "embedding_dim": 3, "mode": "sum", "padding_idx": 0},
        [LABELS, torch.tensor([0, 1]), SIGNS],
    ),
    ("CosineSimilarity", {"dim": 0}, [A, B]),
    ("PairwiseDistance", {"p": 3.0, "keepdim": True}, [A, B]),
    (
        "AdaptiveLogSoftmaxWithLoss",
        {"in_features": 5, "n_classes": 5, "cutoffs": [1, 4], "div_value": 1.5},
        [A, LABELS],
    ),
    ("L1Loss", {"reduction": "none"}, [A, B]),
    ("MSELoss", {"reduction": "sum"}, [A, B]),
    ("SmoothL1Loss", {"beta": 0.5}, [A, B]),
    ("HuberLoss", {"delta": 0.5}, [A, B]),
    ("NLLLoss", {"weight": WEIGHT, "ignore_index": 4}, [A, LABELS]),
    (
        "CrossEntropyLoss",
        {"weight": WEIGHT, "ignore_index": 4, "label_smoothing": 0.1},
        [A, LABELS],
    ),
    ("CrossEntropyLoss", {"weight": WEIGHT, "label_smoothing": 0.1}, [A, P]),
    ("LinearCrossEntropyLoss", {"in_features": 5, "num_classes": 5, "weight": WEIGHT}, [A, LABELS]),
    (
        "LinearCrossEntropyLoss",
        {"in_features": 5, "num_classes": 5, "out_features": (1,), "bias": True},
        [A, LABELS[:, None]],
    ),
    ("CTCLoss", {"blank": 2}, [STEPS, LABELS, [6, 5], [3, 1]]),
    ("BCELoss", {"weight": WEIGHT}, [P, Q]),
    ("BCEWithLogitsLoss", {"weight": WEIGHT, "pos_weight": 2 * WEIGHT}, [A, P]),
    ("KLDivLoss", {"reduction": "batchmean", "log_target": True}, [A, B]),
    ("PoissonNLLLoss", {"log_input": False, "full": True}, [P, A.detach().exp()]),
    ("GaussianNLLLoss", {"full": True, "eps": 0.3}, [A, B, P]),
    ("SoftMarginLoss", {}, [A, B.detach().sign()]),
    ("MultiLabelSoftMarginLoss", {"weight": WEIGHT}, [A, P]),
    ("MarginRankingLoss", {"margin": 0.5}, [A, B, SIGNS[:, None]]),
    ("HingeEmbeddingLoss", {"margin": 0.5}, [A, SIGNS[:, None]]),
    ("CosineEmbeddingLoss", {"margin": -0.5}, [A, B, SIGNS]),
    ("MultiMarginLoss", {"p": 2, "margin": 0.5, "weight": WEIGHT}, [A, LABELS]),
    ("MultiLabelMarginLoss", {}, [A, torch.tensor([3, 0, -1, 1, 2]).repeat(4, 1)]),
    ("TripletMarginLoss", {"p": 1.0, "swap": True}, [A, B, C]),
    ("TripletMarginWithDistanceLoss", {"distance_function": operator.mul, "swap": True}, [A, B, C]),
    ("TripletMarginWithDistanceLoss", {"margin": 2.0, "swap": True}, [A, B, C]),
]


@pytest.mark.parametrize(("name", "options", "args"), LAYERS, ids=[row[0] for row in LAYERS])
def test_layer(device, name, options, args):
    if not hasattr(torch.nn, name):
        pytest.skip(f"this PyTorch has no {name}")

    def make(nn):
        return getattr(nn, name)(**(options if nn is torch.nn else Mirror("cpu")(options)))

    check_signature(name)
    compare_layer(make, *args, device=device)


@pytest.mark.parametrize("name", [*_linear.__all__, *_losses.__all__, *_margin_losses.__all__])
def test_functions_take_the_same_arguments(name):
    ours, theirs = (getattr(library.nn.functional, name, None) for library in (rushlight, torch))
    if not inspect.isfunction(theirs):
        pytest.skip(f"this PyTorch has no signature for {name}")
    ours, theirs = (inspect.signature(each).parameters.values() for each in (ours, theirs))
    assert [(p.name, p.kind, p.default) for p in ours] == [
        (p.name, p.kind, p.default) for p in theirs
    ]


def test_adaptive_softmax_predicts(device):
    ours, theirs = twins(lambda nn: nn.AdaptiveLogSoftmaxWithLoss(5, 9, [2, 4], 1.2), device)
    rows = 9 * torch.randn(40, 5)
    for method in ("log_prob", "predict"):
        actual = getattr(ours, method)(Mirror(device)(rows))
        torch.testing.assert_close(to_torch(actual), getattr(theirs, method)(rows))


def test_lazy_linear_becomes_linear(device):
    check_signature("LazyLinear")
    ours, theirs = twins(lambda nn: nn.LazyLinear(3), device)
    assert ours(Mirror(device)(A)).shape == theirs(A).shape
    assert repr(ours) == repr(theirs)
    assert 0 < ours.weight.abs().max() <= 5**-0.5


@pytest.mark.parametrize("name", ["Embedding", "EmbeddingBag"])
def test_pretrained_tables_are_shared_and_frozen(name):
    table = rushlight.ones(3, 2)
    layer = getattr(rushlight.nn, name).from_pretrained(table, padding_idx=-1)
    assert repr(layer) == repr(
        getattr(torch.nn, name).from_pretrained(to_torch(table), padding_idx=-1)
    )
    assert layer.weight.data_ptr() == table.data_ptr()
    assert table.all()
    assert not layer.weight.requires_grad
