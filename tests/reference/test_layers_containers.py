"""Containers and reshaping layers against PyTorch's."""

from collections import OrderedDict

import pytest
import torch

from layers import check_signature, compare_layer, twins

LAYERS = {
    "flatten": lambda nn: nn.Flatten(),
    "sequence": lambda nn: nn.Sequential(nn.Flatten(0), nn.Sequential(nn.Unflatten(0, (6, -1)))),
}


def tensor(nn, *shape):
    return nn.init.ones_(nn.Parameter().new_empty(shape))


CONTAINERS = {
    "slice": lambda nn: nn.Sequential(OrderedDict(b=nn.Flatten(), a=nn.Flatten(2)))[1:],
    "repeated": lambda nn: 2 * nn.Sequential(nn.Flatten()) + nn.Sequential(nn.Flatten(2)),
    "inserted": lambda nn: nn.Sequential(nn.Flatten(), nn.Flatten(2)).insert(-1, nn.Flatten(3)),
    "list": lambda nn: nn.ModuleList([nn.Flatten(), nn.Flatten(), nn.Sequential(nn.Flatten())]),
    "empty": lambda nn: nn.ModuleDict({"b": nn.ModuleList(), "a": None}),
    "parameters": lambda nn: nn.ParameterList([tensor(nn, 2, 3), 3, tensor(nn, 1)])[::-1],
    "dict": lambda nn: nn.ParameterDict({"b": tensor(nn, 2), "a": "text"}),
}


@pytest.mark.parametrize("name", LAYERS)
def test_layer(name, device):
    compare_layer(LAYERS[name], torch.randn(2, 3, 4, requires_grad=True), device=device)


@pytest.mark.parametrize("name", CONTAINERS)
def test_container(name):
    twins(CONTAINERS[name], "cpu")


@pytest.mark.parametrize("name", ["Flatten", "Unflatten", "ModuleList", "ParameterDict"])
def test_signature(name):
    check_signature(name)
