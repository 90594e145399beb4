"""Several processes that compute together, as `mpirun -n 2 python script.py` starts them."""

from rushlight.distributed._collectives import *
from rushlight.distributed._environment import *
from rushlight.distributed._environment import publish_position as _publish_position
from rushlight.distributed._groups import *
from rushlight.distributed._messages import *
from rushlight.distributed._native import ReduceOp as ReduceOp
from rushlight.distributed._native import announced_position as _announced_position
from rushlight.distributed._objects import *
from rushlight.distributed._work import Work as Work

# Scripts read these variables before they call `init_process_group`.
if _position := _announced_position():
    _publish_position(_position)
