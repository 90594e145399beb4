"""Layers, losses and the rest of what models are made of."""

from rushlight.nn import attention as attention
from rushlight.nn import common_types as common_types
from rushlight.nn import functional as functional
from rushlight.nn import grad as grad
from rushlight.nn import init as init
from rushlight.nn import modules as modules
from rushlight.nn import utils as utils
from rushlight.nn.modules import *
from rushlight.nn.modules._conversion import factory_kwargs as factory_kwargs
from rushlight.nn.parallel import DataParallel as DataParallel
from rushlight.nn.parameter import *
