"""Layers, losses and the rest of what models are made of."""

from rushlight.nn import functional as functional
from rushlight.nn import modules as modules
from rushlight.nn.modules import *
