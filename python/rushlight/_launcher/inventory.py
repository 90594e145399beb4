"""What PyTorch has under a name that rushlight lacks, or has in another place."""

# For each package, its public submodules and the private ones that libraries import. Ours are
# preferred. Below the others, every name can be imported.
_SUBMODULES = {
    "torch": """
        __config__ __future__ _classes _compile _custom_op _custom_ops _decomp _dispatch _export
        _functorch _guards _higher_order_ops _inductor _jit_internal _lazy _library _linalg_utils
        _lobpcg _logging _numpy _ops _prims _prims_common _refs _subclasses _tensor_str _utils
        _utils_internal _vendor _vmap_internals _weights_only_unpickler ao classes contrib
        distributions export func futures fx masked monitor mps mtia nativert
        nested numa onnx ops package quantization quasirandom torch_version xpu
        """,
    "torch._dynamo": """
        _trace_wrapped_higher_order_op backends comptime config convert_frame decorators
        device_interface eval_frame exc external_utils symbolic_convert test_case testing
        trace_rules utils variables
        """,
    "torch.accelerator": "graphs",
    "torch.autograd": "_functions forward_ad profiler_legacy",
    "torch.backends": "cpu cusparselt kleidiai mha miopen python_native quantized xeon xnnpack",
    "torch.backends.cudnn": "rnn",
    "torch.compiler": "config",
    "torch.cuda": """
        _memory_viz _utils comm gds graph_annotations graphs green_contexts jiterator nccl nvtx
        profiler sparse tunable
        """,
    "torch.cuda.amp": "common",
    "torch.distributed": """
        _composable _functional_collectives _shard _tensor _tools algorithms argparse_util autograd
        c10d_logger checkpoint collective_utils config constants debug device_mesh elastic
        flight_recorder fsdp launch launcher logging_handlers nn optim pipelining remote_device
        rendezvous rpc run tensor utils
        """,
    "torch.jit": """
        _builtins _recursive _script _state _trace annotations frontend generate_bytecode mobile
        quantized supported_ops unsupported_tensor_ops
        """,
    "torch.multiprocessing": "reductions",
    "torch.nn": "backends cpp intrinsic qat quantizable quantized",
    "torch.nn.attention": "experimental flex_attention varlen",
    "torch.nn.modules": "_functions linear_cross_entropy",
    "torch.nn.parallel": "_functions comm parallel_apply replicate scatter_gather",
    "torch.nn.utils": "_expanded_weights _named_member_accessor _per_sample_grad prune",
    "torch.optim": "_functional _multi_tensor",
    "torch.profiler": "itt python_tracer",
    "torch.sparse": "semi_structured",
    "torch.testing": "_internal",
    "torch.utils": """
        _contextlib _cxx_pytree _device _foreach_utils _mode_utils _python_dispatch _sympy _triton
        backcompat backend_registration benchmark bundled_inputs collect_env cpp_backtrace
        cpp_extension debug_log deterministic file_baton flop_counter hipify jit mkldnn
        mobile_optimizer model_dump module_tracker serialization show_pickle tensorboard
        throughput_benchmark viz weak
        """,
    "torch.utils.data": "backward_compatibility datapipes graph graph_settings",
    "torch.utils.data._utils": "signal_handling",
}

# Modules of PyTorch whose names are in another one here.
ELSEWHERE = {
    "torch._VF": "rushlight",
    "torch._lowrank": "rushlight",
    "torch._tensor": "rushlight",
    "torch.accelerator.memory": "rushlight.accelerator",
    "torch.accelerator.random": "rushlight._launcher.accelerator_random",
    "torch.autograd.gradcheck": "rushlight.autograd",
    "torch.autograd.variable": "rushlight.autograd",
    "torch.cuda.memory": "rushlight.cuda",
    "torch.cuda.random": "rushlight.cuda",
    "torch.cuda.streams": "rushlight.cuda",
    "torch.distributed.distributed_c10d": "rushlight.distributed",
    "torch.functional": "rushlight",
    "torch.library": "rushlight._launcher.custom_ops",
    "torch.multiprocessing.pool": "multiprocessing.pool",
    "torch.multiprocessing.queue": "multiprocessing.queues",
    "torch.multiprocessing.spawn": "rushlight.multiprocessing",
    "torch.nn.parallel.data_parallel": "rushlight.nn.parallel",
    "torch.profiler.profiler": "rushlight.profiler",
    "torch.signal.windows.windows": "rushlight.signal.windows",
    "torch.utils._pytree": "rushlight._launcher.pytree",
}

# Classes of the missing submodules that their packages offer too. Libraries name them in
# annotations and `isinstance` as they are imported.
_CLASSES = {
    "torch": """
        FunctionSchema Graph Node PyTorchFileReader PyTorchFileWriter ScriptFunction ScriptModule
        ScriptObject SymBool SymFloat SymInt Value
        """,
    "torch._C": "Graph ScriptFunction ScriptModule Value _TensorMeta",
    "torch.cuda": "CUDAGraph MemPool graph",
    "torch.distributed": """
        DeviceMesh DistBackendError DistError DistNetworkError DistStoreError FileStore GradBucket
        HashStore PrefixStore Store TCPStore
        """,
    "torch.jit": "RecursiveScriptModule TopLevelTracedModule TracedModule",
    "torch.utils.data": "IterDataPipe MapDataPipe",
}
_offered: dict[str, str] = {}


def submodules_of(package: str) -> list[str]:
    """The last parts of their names, also of those that are elsewhere."""
    moved = (name.rpartition(".") for name in ELSEWHERE)
    return _SUBMODULES.get(package, "").split() + [last for at, _, last in moved if at == package]


def offer_classes() -> None:
    _offered.update(_CLASSES)


def classes_of(package: str) -> list[str]:
    return _offered.get(package, "").split()
