"""OpenBLAS's complex gemv reads one element beyond its vector, which must not end the process."""

import pytest

from processes import run

# Each matrix fills a block of memory to its last byte.
DECOMPOSITIONS = """
torch.set_num_threads(1)  # More would only wait for each other on a busy machine.
a = torch.randn(4096, 256, dtype=torch.complex128)
torch.linalg.lstsq(a.mT, a[:256, :1], driver="gelsd")
torch.linalg.svdvals(a.view(1024, 1024))
"""

PRODUCT = """
import ctypes, mmap
pages = mmap.mmap(-1, 2 * mmap.PAGESIZE)
elements = torch.frombuffer(pages, dtype=torch.complex128, count=mmap.PAGESIZE // 16).fill_(1)
ctypes.CDLL(None).mprotect(ctypes.c_void_p(elements.data_ptr() + mmap.PAGESIZE), mmap.PAGESIZE, 0)
for x in elements[-40:], elements[3::4]:
    a = torch.ones(len(x), 18, dtype=x.dtype)
    assert (x @ a).tolist() == (a.T @ x).tolist() == [len(x)] * 18
"""


@pytest.mark.parametrize("program", [DECOMPOSITIONS, PRODUCT], ids=["decompositions", "product"])
def test_memory_may_end_where_an_operand_does(program):
    run(program)
