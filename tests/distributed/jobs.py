"""Starts jobs on this machine alone. RUSHLIGHT_TEST_MPIRUN names another MPI's launcher.

That of Open MPI 5 refuses loopback beside other interfaces, so it needs a network namespace.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent

# Shared memory and loopback only; as root; and with more ranks than cores, which others use too.
SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm_rsh_agent": "",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_hwloc_base_binding_policy": "none",
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    "PRTE_MCA_prte_if_include": "lo",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PRTE_MCA_hwloc_default_binding_policy": "none",
    "HYDRA_LAUNCHER": "fork",
    "HYDRA_IFACE": "lo",
    "UCX_TLS": "self,sm",
    "I_MPI_FABRICS": "shm",
    "I_MPI_HYDRA_IFACE": "lo",
    "I_MPI_PIN": "0",
    "FI_PROVIDER": "tcp",
    "FI_TCP_IFACE": "lo",
    "NCCL_SOCKET_IFNAME": "lo",
    "NCCL_IB_DISABLE": "1",
}


def environment(**variables):
    search = os.pathsep.join(filter(None, (str(HERE.parent), os.getenv("PYTHONPATH"))))
    return os.environ | SETTINGS | {"PYTHONPATH": search, "OPENBLAS_NUM_THREADS": "1"} | variables


def launch(ranks, *command, **variables):
    """With `ranks` None there is no launcher."""
    launcher = [os.getenv("RUSHLIGHT_TEST_MPIRUN", "mpirun"), "-n", str(ranks)] if ranks else []
    with subprocess.Popen(
        [*launcher, *map(str, command)],
        env=environment(**variables),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as job:
        try:
            output, errors = job.communicate(timeout=600)
        finally:
            # Unlike a kill, this lets the launcher end its ranks.
            job.terminate()
    return subprocess.CompletedProcess(job.args, job.returncode, output, errors)


def output_of(ranks, *command, **variables):
    """That of a job that must succeed."""
    job = launch(ranks, *command, **variables)
    assert job.returncode == 0, job.stdout + job.stderr
    return job.stdout


def run_checks(ranks, *modules):
    """Has every rank call the functions `check_*` of those modules here."""
    output = output_of(ranks, sys.executable, HERE / "rank.py", *modules)
    assert f"{ranks or 1} ranks passed" in output
