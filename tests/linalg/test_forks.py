"""A fork while other threads are inside LAPACK stops neither process."""

from processes import run

SCRIPT = """
import os, threading

torch.set_num_threads(3)
a = torch.randn(200, 200, dtype=torch.float64)
done = threading.Event()

def work(function):
    while not done.is_set():
        function(a)

functions = (torch.linalg.inv, torch.linalg.svdvals, torch.linalg.eigvalsh)
threads = [threading.Thread(target=work, args=(function,)) for function in functions]
for thread in threads:
    thread.start()
try:
    for _ in range(10):
        if os.fork() == 0:
            os._exit(not torch.allclose(a @ a.inverse() @ a, a, atol=1e-6))
        assert os.wait()[1] == 0
finally:
    done.set()
"""


def test_a_fork_waits_for_lapack():
    run(SCRIPT, PYTHONWARNINGS="ignore")
