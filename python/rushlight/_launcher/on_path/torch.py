"""Replaces itself by rushlight, in a process that a launched program has started."""

import os

from rushlight import _launcher

_launcher.install(
    os.getenv(_launcher.DEVICE_VARIABLE), bool(os.getenv(_launcher.PLACEHOLDERS_VARIABLE))
)
