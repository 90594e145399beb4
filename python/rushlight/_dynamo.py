"""The older home of the names in `compiler`."""

from types import SimpleNamespace

from rushlight._compile.module import OptimizedModule as OptimizedModule
from rushlight.compiler import _ignored, _unchanged
from rushlight.compiler import disable as disable
from rushlight.compiler import is_compiling as is_compiling
from rushlight.compiler import reset as reset

allow_in_graph = assume_constant_result = disallow_in_graph = _unchanged
graph_break = mark_dynamic = mark_static = maybe_mark_dynamic = _ignored
mark_static_address = mark_unbacked = _ignored

# Any setting may be assigned, and none is read.
config = SimpleNamespace(suppress_errors=False, verbose=False)
