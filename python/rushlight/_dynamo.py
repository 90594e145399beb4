"""The older home of the hints in `compiler`."""

from types import SimpleNamespace

from rushlight.compiler import _ignored, _never, _unchanged

allow_in_graph = assume_constant_result = disable = disallow_in_graph = _unchanged
graph_break = mark_dynamic = mark_static = maybe_mark_dynamic = reset = _ignored
is_compiling = _never

# Any setting may be assigned, and none is read.
config = SimpleNamespace(suppress_errors=False, verbose=False)
