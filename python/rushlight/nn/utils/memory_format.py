"""Lays out the weights of convolutions anew, and leaves other tensors alone."""

from typing import TypeVar

from rushlight import _C
from rushlight.nn.modules.conv import _ConvNd
from rushlight.nn.modules.module import Module

__all__ = ["convert_conv2d_weight_memory_format", "convert_conv3d_weight_memory_format"]

_Module = TypeVar("_Module", bound=Module)


def _convert(module: _Module, memory_format: _C.memory_format, rank: int) -> _Module:
    for layer in module.modules():
        if isinstance(layer, _ConvNd) and layer.weight.ndim == rank:
            layer.weight.data = layer.weight.data.clone(memory_format=memory_format)
    return module


def convert_conv2d_weight_memory_format(
    module: _Module, memory_format: _C.memory_format
) -> _Module:
    """For all convolutions in two dimensions within the module."""
    return _convert(module, memory_format, 4)


def convert_conv3d_weight_memory_format(
    module: _Module, memory_format: _C.memory_format
) -> _Module:
    """For all convolutions in three dimensions within the module."""
    return _convert(module, memory_format, 5)
