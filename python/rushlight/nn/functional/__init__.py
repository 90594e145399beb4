"""The functions behind the layers of `nn`."""

from rushlight.nn.functional._activations import *
from rushlight.nn.functional._attention import *
from rushlight.nn.functional._convolution import *
from rushlight.nn.functional._dropout import *
from rushlight.nn.functional._images import *
from rushlight.nn.functional._linear import *
from rushlight.nn.functional._losses import *
from rushlight.nn.functional._margin_losses import *
from rushlight.nn.functional._normalization import *
from rushlight.nn.functional._pooling import *
