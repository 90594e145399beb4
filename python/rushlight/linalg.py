"""Linear algebra, on matrices and on batches of them."""

from rushlight._C import LinAlgError as LinAlgError
from rushlight._C.linalg import *
