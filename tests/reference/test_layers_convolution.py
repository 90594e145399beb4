import pytest
import torch

import rushlight
from layers import check_signature, compare_layer

LAYERS = [
    (lambda nn: nn.Conv1d(3, 4, 4, padding="same", dilation=3), (2, 3, 11)),
    (lambda nn: nn.Conv1d(3, 4, 4, padding="same", padding_mode="circular"), (3, 9)),
    (lambda nn: nn.Conv2d(4, 6, (3, 2), 2, 1, 2, 2, False, "reflect"), (2, 4, 7, 8)),
    (lambda nn: nn.Conv3d(2, 2, 2, padding=(1, 0, 2), padding_mode="replicate"), (1, 2, 3, 4, 5)),
    (lambda nn: nn.ConvTranspose1d(4, 2, 3, 2, 1, 1, groups=2), (2, 4, 5)),
    (lambda nn: nn.ConvTranspose2d(2, 3, 3, (2, 3), dilation=2), (2, 4, 5)),
    (lambda nn: nn.ConvTranspose3d(2, 3, 2, bias=False), (1, 2, 3, 2, 4)),
]


@pytest.mark.parametrize(("make", "shape"), LAYERS)
def test_layer(make, shape, device):
    compare_layer(make, torch.randn(shape, requires_grad=True), device=device)


def test_output_size(device):
    x = torch.randn(1, 2, 4, 4)
    ours, _ = compare_layer(lambda nn: nn.ConvTranspose2d(2, 3, 3, 2), x, (9, 10), device=device)
    with pytest.raises(ValueError, match=r"from \[9, 9\] to \[10, 10\]"):
        ours(rushlight.ones(2, 4, 4, device=device), output_size=(3, 11, 9))


@pytest.mark.parametrize("name", rushlight.nn.modules.conv.__all__)
def test_construction(name):
    check_signature(name)
    sizes = (6, 2) if name.startswith("Lazy") else (4, 6, 2)
    layers = [getattr(library.nn, name)(*sizes, groups=2) for library in (rushlight, torch)]
    assert repr(layers[0]) == repr(layers[1])
    for layer, library in zip(layers, (rushlight, torch), strict=True):
        layer(library.ones(4, *[3] * int(name[-2])))
    assert repr(layers[0]) == repr(layers[1])
    assert layers[0].weight.shape == tuple(layers[1].weight.shape)
    bound = layers[1].weight[0].numel() ** -0.5
    assert bound / 2 < layers[0].weight.abs().max() <= bound
