"""The calls of rushlight/distributed.h, which python/src/distributed.cpp puts here."""

import sys

from rushlight import _C

_C._bind_distributed(sys.modules[__name__])
