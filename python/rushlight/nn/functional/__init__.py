"""The functions behind the layers of `nn`."""

from rushlight.nn.functional._convolution import *
