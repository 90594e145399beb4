"""Windows of `M` elements: symmetric for filters, or periodic (`sym=False`) for spectra."""

from rushlight._C.windows import *
