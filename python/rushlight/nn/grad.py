"""The gradients of convolutions, without a graph. The weight's shape gives the dimensions."""

from rushlight._C._nn import _conv_input, _conv_weight

conv1d_input = conv2d_input = conv3d_input = _conv_input
conv1d_weight = conv2d_weight = conv3d_weight = _conv_weight
