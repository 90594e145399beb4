"""Helpers for working with other libraries."""

from rushlight.utils import dlpack as dlpack
