"""Signal processing, under the names that SciPy gives."""

from rushlight.signal import windows as windows
