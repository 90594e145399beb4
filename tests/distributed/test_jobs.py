"""Jobs of several processes. Starting one is slow, so each makes many checks."""

import ast
import re
import sys
import textwrap

import pytest

from jobs import HERE, launch, output_of, run_checks
from manual.snippets import snippets
from support import BUILD, ROOT

EXAMPLES = ROOT / "examples/distributed"
PROGRAMS = BUILD / "examples"
# What PyTorch 2.14.1 prints for pytorch_script.py on two ranks.
PYTORCH_LOSSES = [10.68995, 6.994825, 4.339487]


def python(code):
    start = "import os, sys, rushlight as torch, rushlight.distributed as dist\n"
    return sys.executable, "-c", start + textwrap.dedent(code)


def test_a_process_without_a_launcher_is_a_job_of_one():
    run_checks(None, "collective_checks", "training_checks")


def test_a_job_of_one_loads_no_mpi():
    program = """
        dist.init_process_group()
        dist.all_reduce(torch.ones(1))
        print(open("/proc/self/maps").read())
    """
    maps = output_of(None, *python(program))
    assert "librushlight" in maps
    assert "libmpi" not in maps


def test_the_cpp_tests_on_several_ranks():
    program = BUILD / "tests/rushlight_tests"
    output = output_of(4, program, "--gtest_filter=Distributed*", "--gtest_color=no")
    assert len(re.findall(r"PASSED +\] [1-9]", output)) == 4


def test_the_manual_on_two_ranks():
    texts = [each.text for each in snippets("python") if each.page == "distributed.md"]
    assert output_of(2, *python("\n".join(texts))).count("tensor([3.])") == 2


def test_collectives_and_their_errors():
    run_checks(3, "collective_checks", "error_checks")


@pytest.mark.parametrize("ranks", [2, 4])
def test_training_matches_one_process_on_the_whole_batch(ranks):
    run_checks(ranks, "training_checks")


@pytest.mark.parametrize(
    ("ending", "message"),
    [
        ("raise LookupError('on purpose')", "on purpose"),
        ("sys.exit()", "rank 1 exited or left"),
        ("os.kill(os.getpid(), 9)", ""),
        ("os._exit(3)", ""),
    ],
)
def test_a_rank_that_ends_early_ends_the_job_with_an_error(ending, message):
    program = f"""
        dist.init_process_group()
        dist.barrier()
        if dist.get_rank() == 1:
            print("ending", flush=True)
            {ending}
        try:
            dist.all_reduce(torch.ones(1))
            print("went on", flush=True)
        finally:
            dist.destroy_process_group()
    """
    job = launch(2, *python(program))
    assert job.returncode != 0
    assert "ending" in job.stdout
    assert "went on" not in job.stdout
    assert message in job.stderr


def test_a_rank_that_exits_without_joining_ends_the_job_with_an_error():
    program = """
        import time
        if os.environ["RANK"] == "0":
            # Long enough for the launcher to have taken the other's exit as a normal one.
            time.sleep(1)
            dist.init_process_group()
    """
    job = launch(2, *python(program))
    assert job.returncode != 0
    assert re.search("1 of this machine's ranks exited|exiting improperly", job.stderr)


def test_a_rank_may_exit_before_its_message_is_taken():
    program = """
        dist.init_process_group()
        x = torch.full((1 << 20,), dist.get_rank() + 1.0)
        if dist.get_rank() == 1:
            dist.isend(x, 0)
        else:
            dist.recv(x)
            print(x.mean().item())
    """
    assert output_of(2, *python(program)) == "2.0\n"


def test_a_script_for_torchrun_gives_the_losses_that_pytorch_does(tmp_path):
    script = HERE / "pytorch_script.py"
    output = output_of(2, sys.executable, "-m", "rushlight", script, tmp_path / "model.pt")
    assert ast.literal_eval(output) == pytest.approx(PYTORCH_LOSSES, rel=1e-5)


def test_the_program_may_start_and_end_mpi_itself():
    program = """
        import ctypes
        assert dist.is_mpi_available()
        mpi = ctypes.CDLL(next(line.split()[-1] for line in open("/proc/self/maps")
                               if "/libmpi.so" in line or "/libmpich.so" in line))
        mpi.MPI_Init_thread(None, None, 3, ctypes.byref(ctypes.c_int()))
        dist.init_process_group()
        dist.all_reduce(x := torch.ones(1))
        mpi.MPI_Finalize()
        try:
            dist.barrier()
        except RuntimeError as error:
            os.write(1, f"{x.item()} {error}\\n".encode())
    """
    assert len(re.findall("2.0 barrier: .* finalized MPI", output_of(2, *python(program)))) == 2


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        ({"WORLD_SIZE": "2", "RANK": "0"}, "use mpirun -n 2"),
        ({"RUSHLIGHT_MPI_LIBRARY": "/nowhere/libmpi.so"}, "/nowhere/libmpi.so"),
        ({"RUSHLIGHT_MPI_LIBRARY": "libm.so.6"}, "lacks MPI_"),
    ],
)
def test_a_process_that_cannot_reach_its_job_does_not_go_on_alone(variables, message):
    job = launch(None, *python("dist.init_process_group()"), **variables)
    assert job.returncode == 1
    assert message in job.stderr


@pytest.mark.parametrize(
    "command",
    [(sys.executable, EXAMPLES / "data_parallel.py"), (PROGRAMS / "data_parallel",)],
    ids=["python", "c++"],
)
def test_the_training_examples_learn_alike_on_one_rank_and_on_two(command):
    alone, shared = (
        [*map(float, re.findall(r"loss (\S+)", output_of(ranks, *command)))] for ranks in (None, 2)
    )
    assert shared == pytest.approx(alone, abs=1e-4)
    assert alone[-1] < alone[0] / 5


def test_the_solving_example():
    output = output_of(2, sys.executable, EXAMPLES / "batched_solve.py", "--systems", 101)
    shares, error = (line.partition(": ")[2] for line in output.splitlines())
    assert ast.literal_eval(shares) == [51, 50]
    assert float(error) < 1e-5


@pytest.mark.sweep
def test_tensors_of_more_than_two_gibibytes():
    program = """
        dist.init_process_group()
        rank, count = dist.get_rank(), 2**31 + 5
        x = torch.full((count,), rank + 1, dtype=torch.uint8)
        x[-1] = 10 * (rank + 1)
        dist.all_reduce(x)
        assert (x[:-1].min(), x[:-1].max(), x[-1]) == (3, 3, 30)
        x += rank
        dist.send(x, 0) if rank else dist.recv(x)
        assert (x[:-1].min(), x[:-1].max(), x[-1]) == (4, 4, 31)
    """
    output_of(2, *python(program))
