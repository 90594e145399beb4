"""Discrete Fourier transforms, of any length and in any number of dimensions."""

from rushlight._C.fft import *
