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

# Code that was copied from PyTorch's functions imports these from here.
from rushlight.overrides import handle_torch_function as handle_torch_function
from rushlight.overrides import has_torch_function as has_torch_function
from rushlight.overrides import has_torch_function_unary as has_torch_function_unary
from rushlight.overrides import has_torch_function_variadic as has_torch_function_variadic
