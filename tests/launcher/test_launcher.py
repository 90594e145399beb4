"""`python -m rushlight`, run as users run it."""

import textwrap

import pytest

from processes import python
from support import ROOT


def launch(*words, **options):
    return python("-m", "rushlight", *words, check=False, **options)


def output_of(code, *options):
    finished = launch(*options, "-c", textwrap.dedent(code))
    assert finished.returncode == 0, finished.stderr
    return finished.stdout.splitlines()


def test_a_script_gets_its_arguments_its_folder_and_its_exit_status(tmp_path):
    (tmp_path / "sibling.py").write_text("import torch\nTHREE = torch.ones(3).sum().item()")
    script = tmp_path / "script.py"
    script.write_text(
        "import sys, sibling\nprint(__name__, __file__, sibling.THREE, *sys.argv)\nsys.exit(7)"
    )
    finished = launch(script, "--device", "x", "--", "-m", "-h")
    assert finished.stdout == f"__main__ {script} 3.0 {script} --device x -- -m -h\n"
    assert finished.returncode == 7


def test_the_other_ways_in_which_python_takes_a_program():
    code = "import sys, torch; __builtins__.print(torch.__name__, *sys.argv)"
    assert launch(f"-c{code}", "-x").stdout == "rushlight -c -x\n"
    assert launch("-", "-x", input=code).stdout == "rushlight - -x\n"


def test_a_script_outlives_its_last_line(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import atexit, pickle\nclass Net: pass\n"
        "atexit.register(lambda: print(pickle.loads(pickle.dumps(Net)) is Net))"
    )
    assert launch(script).stdout == "True\n"


def test_pytest_and_its_workers_see_rushlight(tmp_path):
    (tmp_path / "test_it.py").write_text(
        "import torch\ndef test_it():\n    assert torch.Tensor.__module__ == 'rushlight'"
    )
    finished = launch("-m", "pytest", "-n", "1", "-q", folder=tmp_path)
    assert "1 passed" in finished.stdout, finished.stdout


def test_a_spawned_process_sees_the_same_cuda(tmp_path, device):
    script = tmp_path / "script.py"
    script.write_text(
        "import torch, torch.multiprocessing as mp\n"
        "def child():\n    print(torch.device('cuda'))\n"
        "if __name__ == '__main__':\n"
        "    process = mp.get_context('spawn').Process(target=child)\n"
        "    process.start(), process.join()\n"
    )
    assert launch("--device", device, script).stdout.split() == [device]


def test_each_module_is_loaded_once():
    assert output_of("""
        import rushlight, torch, torch.nn.functional as F, torch.backends.cudnn as cudnn
        import torch.signal.windows
        from torch.autograd.function import Function
        from torch.utils.dlpack import from_dlpack
        print(torch is rushlight, F is rushlight.nn.functional, cudnn is torch.backends.cudnn)
        print(Function is rushlight.autograd.Function, F.__spec__.name)
    """) == ["True True True", "True rushlight.nn.functional"]


def test_the_version_is_pytorchs_and_compares_as_one():
    assert output_of("""
        import importlib.metadata, torch
        version = torch.__version__
        print(version, importlib.metadata.version("torch"))
        print(version >= "2.8", version > (2, 9, 1), version < "2.14.1", version == "2.14")
    """) == ["2.14.0 2.14.0", "True True True True"]


def test_a_missing_submodule_fails_only_when_used():
    lines = output_of("""
        import torch, torch.onnx, torch.distributions.normal
        from torch.func import vmap
        from torch.utils.tensorboard import SummaryWriter

        class Mine(torch.distributions.Distribution):
            proxy: torch.fx.Proxy | None

        print(isinstance(1, torch.fx.Proxy), torch.distributed.rpc.is_available())
        for use in (torch.onnx.export, vmap, SummaryWriter, Mine, torch.ops.aten.add):
            try:
                use(1)
            except NotImplementedError as error:
                print(str(error).split()[0])
        print(hasattr(torch, "nonsense"), hasattr(torch.nn, "Nonsense"), hasattr(torch.cuda, "x"))
        try:
            import torch.nonsense
        except ModuleNotFoundError as error:
            print(error.name)
    """)
    assert lines == [
        "False False",
        "torch.onnx.export",
        "torch.func.vmap",
        "torch.utils.tensorboard.SummaryWriter",
        "torch.distributions.Distribution",
        "torch.ops.aten.add",
        "False False False",
        "torch.nonsense",
    ]


def test_what_libraries_do_as_they_are_imported():
    assert output_of("""
        import torch
        from torch.utils._pytree import tree_flatten, tree_flatten_with_path, tree_map

        torch.library.register_fake("compiled::elsewhere")(print)
        torch._C._log_api_usage_once("mine")
        torch._check(True)
        for use in (torch.library.Library, tree_flatten_with_path, torch._check_value):
            try:
                use(False)
            except (NotImplementedError, ValueError) as error:
                print(str(error).split()[0])
        tree = {"a": [1, (2, None)], "b": torch.ones(2).max(0)}
        print(len(tree_flatten(tree)[0]), tree_map(str, tree)["a"], tree_map(str, tree)["b"].values)
    """) == [
        "torch.library.Library",
        "torch.utils._pytree.tree_flatten_with_path",
        "the",
        "5 ['1', ('2', 'None')] tensor(1.)",
    ]


def test_custom_operators():
    python("-m", "rushlight", ROOT / "tests/launcher/custom_operators.py")


def test_a_module_does_not_replace_the_function_of_its_name():
    assert output_of("""
        import torch, torch._dynamo.config, torch.multiprocessing.pool
        from torch.autograd.gradcheck import gradcheck
        from torch.multiprocessing.spawn import spawn
        from torch.nn.parallel.data_parallel import DataParallel
        print(torch.autograd.gradcheck is gradcheck, torch.multiprocessing.spawn is spawn)
        print(torch.nn.parallel.data_parallel(torch.nn.ReLU(), -torch.ones(1)))
        print(DataParallel is torch.nn.DataParallel, torch._dynamo.config.verbose)
    """) == ["True True", "tensor([0.])", "True False"]


def test_missing_classes_and_dtypes_are_unknown():
    assert output_of("""
        import torch
        print(hasattr(torch, "SymInt"), hasattr(torch, "float8_e5m2"), hasattr(torch.cuda, "graph"))
    """) == ["False False False"]


def test_placeholders_can_be_named_and_not_used():
    code = """
        import torch
        graph: torch.cuda.CUDAGraph | None = None
        print(isinstance(1, torch.SymInt), torch.finfo(torch.float8_e4m3fn).max, torch.float8_e5m2)
        for use in (torch.cuda.CUDAGraph, lambda: torch.ones(1).to(torch.float8_e5m2)):
            try:
                use()
            except (NotImplementedError, TypeError) as error:
                print("rushlight" in str(error).lower())
        print(hasattr(torch, "vmap"), torch.finfo(torch.half).max)
    """
    assert output_of(code, "--placeholders") == [
        "False 448.0 torch.float8_e5m2",
        "True",
        "True",
        "False 65504.0",
    ]


def test_deprecated_spellings():
    assert output_of("""
        import torch
        x = torch.autograd.Variable(torch.ones(1, 2), volatile=True)
        print(torch.ones(1, 1).addmm_(3, -2, x, x.t()).item(), x.resize(2, 1).shape)
        print(torch.ones(1).addmv_(3, x, x[0]).item(), torch.ones(1).addmv_(x, x[0]).item())
        storage = torch.ShortStorage.from_buffer(bytes([1, 2]), "big")
        print(torch.ShortTensor(storage).item(), isinstance(storage, torch.FloatStorage))
    """) == ["-1.0 torch.Size([2, 1])", "5.0 3.0", "258 False"]


def test_cuda_means_the_given_device(device):
    lines = output_of(
        """
        import torch
        x = torch.ones(2)
        with torch.cuda.device(0):
            made = [
                x.cuda(), x.cuda(0), x.to(0), x.to("cuda:0"), x.to(torch.device("cuda", 0)),
                torch.ones(2, device="cuda"), torch.cuda.FloatTensor([1]),
                x.type("torch.cuda.FloatTensor"),
            ]
        torch.cuda.synchronize()
        assert torch.accelerator.random.get_rng_state().equal(torch.cuda.get_rng_state())
        print(*{str(each.device).partition(":")[0] for each in made}, torch.cuda.is_available())
        print(made[0].is_cuda, made[0].device.type == "cuda", x.is_cuda, x.device.type == "cuda")
        """,
        "--device",
        device,
    )
    is_gpu = device != "cpu"
    assert lines == [f"{device} True", f"{is_gpu} {is_gpu} False False"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([], "is required"),
        (["absent.py"], "no file 'absent.py'"),
        (["--device", "tpu", "-c", "1"], "expected cpu, cuda, vulkan"),
        (["--device", "vulkan:15", "-c", "1"], "--device vulkan:15: "),
        (["--device", "meta", "-c", "1"], "computes nothing"),
    ],
)
def test_a_mistake_is_explained(words, message):
    finished = launch(*words)
    assert finished.returncode == 2
    assert message in finished.stderr
