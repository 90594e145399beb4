"""Tools that work on modules and their parameters."""

from rushlight.nn.utils.clip_grad import *
