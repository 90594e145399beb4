"""Every operator against the samples in PyTorch's own database of operators, `op_db`.

PyTorch computes on the CPU. `--ops add,sum` or `--ops science` picks operators,
`-k "values and cpu-"` tests and devices, `--share 0.1` a seeded tenth with at most 64 small
samples each, and `-m sweep` the larger samples with extreme values.
"""

import functools
import operator
import random
import warnings
from dataclasses import replace

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.testing._internal.opinfo.core import BinaryUfuncInfo, UnaryUfuncInfo

import open_results
import rushlight
from agreement import Error, assert_agrees
from known_differences import DIFFERENCES, is_known
from mirror import Mirror, counterpart, function_of, leaves, map_leaves, to_torch
from samples import call_reference, case_of, exact_of, expected_of, is_valid, samples
from sections import SECTION_OF, chosen
from support import ROOT, require
from weighted_gradients import derivatives, seeded_weight

VALUE_DTYPES = [torch.float32, torch.float64, torch.complex64, torch.int64, torch.bool]
VALUE_DTYPES += [torch.float16, torch.bfloat16, torch.uint8, torch.int32]
GRADIENT_DTYPES = [torch.float64, torch.complex128]

pytestmark = pytest.mark.filterwarnings("ignore")


def dtypes_of(entry):
    return set(entry.supported_dtypes("cpu")) | set(entry.supported_dtypes("cuda"))


def usual_dtype(entry):
    return next(d for d in VALUE_DTYPES if d in entry.supported_dtypes("cpu"))


def pytest_generate_tests(metafunc):
    if "entry" not in metafunc.fixturenames:
        return
    names = chosen(metafunc.config.getoption("--ops"))
    # A variant for CUDA alone has no reference here.
    entries = [e for e in op_db if e.name in names and e.supported_dtypes("cpu")]
    selection = {
        test_values: lambda e: [d for d in VALUE_DTYPES if d in dtypes_of(e)],
        test_extreme_values: lambda e: [
            d for d in VALUE_DTYPES if d in dtypes_of(e) and e.reference_inputs_func
        ],
        test_gradients: lambda e: [
            d for d in GRADIENT_DTYPES if d in e.supported_backward_dtypes("cpu")
        ],
        test_errors: lambda e: [None] if e.error_inputs_func else [],
    }.get(metafunc.function, lambda e: [usual_dtype(e)])
    pairs = [(entry, dtype) for entry in entries for dtype in selection(entry)]
    labels = [f"{entry.full_name}-{str(dtype).removeprefix('torch.')}" for entry, dtype in pairs]
    metafunc.parametrize(("entry", "dtype"), pairs, ids=labels)


def cheap_ones(cases):
    """A few operators have a thousand samples or huge ones, which would fill a short run."""
    small = [case for case in cases if sum(t.numel() for t in _tensors(case.args)) < 2**20]
    return small if len(small) <= 64 else random.Random(0).sample(small, 64)


@pytest.fixture
def check_each(entry, dtype, device, record_property, pytestconfig):
    """Runs a check on every case, and reports those that fail."""
    record_property("operator", (device, entry.name))
    if dtype is not None:
        require(device, str(dtype).removeprefix("torch."))
    torch.manual_seed(0)

    def run(kind, cases, check):
        problems, count = [], 0
        if pytestconfig.getoption("--share") < 1:
            cases = cheap_ones(cases)
        for count, case in enumerate(cases, 1):  # noqa: B007
            if is_known(entry.name, kind, case):
                continue
            try:
                check(case)
            except Exception as error:
                problems.append(f"{case}\n  {type(error).__name__}: {str(error)[:300]}")
        if problems:
            pytest.fail("\n".join([f"{len(problems)} of {count}:", *problems[:2]]), pytrace=False)

    return run


def assert_result(entry, case, result, expected):
    actual = to_torch(result)
    if open_results.has_open_indices(entry.name, expected):
        open_results.assert_indices_select_values(entry.name, case.args, case.kwargs, actual)
        actual, expected = actual[0], expected[0]
    settled = functools.partial(open_results.settled, entry.name)
    if open_results.has_open_vectors(entry.name):
        assert _kinds(actual) == _kinds(expected)
    exact = functools.cache(lambda: settled(exact_of(entry, case)))
    if isinstance(entry, UnaryUfuncInfo | BinaryUfuncInfo):
        error = Error.BY_ELEMENT
    else:
        error = Error.IN_NORM if SECTION_OF[entry.name] == "science" else Error.OF_SUMS
    assert_agrees(settled(actual), settled(expected), exact, error)


def _kinds(value):
    return [(tensor.dtype, tensor.shape) for tensor in _tensors(value)]


def check_values(entry, device, case):
    args, kwargs = case.mirrored(device)
    try:
        expected = expected_of(entry, case)
    except (RuntimeError, TypeError):
        warnings.warn(f"PyTorch cannot compute {case} on the CPU", stacklevel=1)
        return
    with rushlight.device(device):
        result = function_of(entry)(*args, **kwargs)
    assert_result(entry, case, result, expected)
    # Arithmetic on two numbers stays on the CPU, as in PyTorch.
    on_numbers = isinstance(entry, BinaryUfuncInfo) and not _tensors(case.args)
    for tensor in (leaf for leaf in leaves(result) if isinstance(leaf, rushlight.Tensor)):
        assert tensor.device.type == ("cpu" if on_numbers else device), tensor.device
    if entry.name != "zero_":
        assert_agrees(_tensors(to_torch((args, kwargs))), _tensors((case.args, case.kwargs)))


def _tensors(value):
    return [leaf for leaf in leaves(value) if isinstance(leaf, torch.Tensor)]


def test_values(entry, dtype, device, check_each):
    cases = list(samples(entry, dtype))
    if dtype == usual_dtype(entry) and not entry.name.startswith("sparse."):
        cases += [case_of(s.noncontiguous(), dtype) for s in entry.sample_inputs("cpu", dtype)]
    check_each("values", cases, functools.partial(check_values, entry, device))


@pytest.mark.sweep
def test_extreme_values(entry, dtype, device, check_each):
    cases = (case_of(sample, dtype) for sample in entry.reference_inputs("cpu", dtype))
    check_each("values", cases, functools.partial(check_values, entry, device))


def test_gradients(entry, dtype, device, check_each):
    def our_weight(like, position):
        return Mirror(device)(seeded_weight(like, position))

    def check(case):
        twice = entry.supports_gradgrad and not is_known(entry.name, "second derivatives", case)
        orders = 2 if twice else 1
        args, kwargs = case.mirrored(device)
        theirs, ours = expected_of(entry, case), function_of(entry)(*args, **kwargs)
        if open_results.has_open_indices(entry.name, theirs):
            # The gradient goes to the element that was chosen.
            theirs = (open_results.selected(entry.name, case.args, case.kwargs, to_torch(ours[1])),)
        theirs, ours = (open_results.settled(entry.name, each) for each in (theirs, ours))
        expected = derivatives(torch, theirs, (case.args, case.kwargs), seeded_weight, orders)
        actual = derivatives(rushlight, ours, (args, kwargs), our_weight, orders)
        assert_agrees(to_torch(actual), expected)
        if entry.supports_inplace_autograd and fits_in_place(entry, case, theirs):
            ours = getattr(args[0].clone(), f"{entry.name}_")(*args[1:], **kwargs)
            actual = derivatives(rushlight, ours, (args, kwargs), our_weight, 1)
            assert_agrees(to_torch(actual), expected[:1])

    check_each("gradients", samples(entry, dtype, requires_grad=True), check)


def fits_in_place(entry, case, expected):
    first = case.args[0]
    if not (hasattr(torch.Tensor, f"{entry.name}_") and entry.inplace_variant):
        return False
    if not (isinstance(first, torch.Tensor) and isinstance(expected, torch.Tensor)):
        return False
    return (first.shape, first.dtype) == (expected.shape, expected.dtype)


def test_forms(entry, dtype, device, check_each):
    """The method, the in-place and out= forms, and the aliases."""

    def forms(case, expected):
        has_method = entry.method_variant is getattr(torch.Tensor, entry.name, False)
        if has_method and isinstance(case.args[0], torch.Tensor):
            yield "the method", getattr(rushlight.Tensor, entry.name)
        if fits_in_place(entry, case, expected):
            method = getattr(rushlight.Tensor, f"{entry.name}_")
            yield "in place", lambda first, *rest, **kwargs: method(first.clone(), *rest, **kwargs)
        # op_db is wrong about histogramdd.
        has_out = entry.supports_out and entry.name != "histogramdd"
        takes_out = has_out and not case.kwargs.get("as_tuple")
        if takes_out and _tensors(expected) and "out" not in case.kwargs:
            yield "out=", functools.partial(call_with_out, expected)
        for alias in entry.aliases:
            yield alias.name, operator.attrgetter(alias.name.removeprefix("torch."))(rushlight)

    def call_with_out(expected, *args, **kwargs):
        is_list = type(expected) in (tuple, list)  # Those are not resized.
        out = map_leaves(
            lambda like: rushlight.empty(
                tuple(like.shape) if is_list or like.layout != torch.strided else 0,
                dtype=counterpart(like.dtype),
                layout=counterpart(like.layout),
                device=device,
            ),
            expected,
        )
        function_of(entry)(*args, **kwargs, out=out)
        return out

    def check(case):
        expected = expected_of(entry, case)
        for name, form in forms(case, expected):
            args, kwargs = case.mirrored(device)
            try:
                with rushlight.device(device):
                    assert_result(entry, case, form(*args, **kwargs), expected)
            except Exception as error:
                raise AssertionError(f"{name}: {type(error).__name__}: {error}") from error

    check_each("values", samples(entry, dtype), check)


def test_errors(entry, dtype, device, check_each):
    wanted = {}

    def cases():
        for error in entry.error_inputs("cpu"):
            case = case_of(error.sample_input, error_pattern=str(error.error_regex))
            if is_valid(entry, case):
                continue  # A few are known not to raise in PyTorch either.
            wanted[id(case)] = error.error_type
            yield case

    def check(case):
        args, kwargs = case.mirrored(device)
        try:
            with rushlight.device(device):
                function_of(entry)(*args, **kwargs)
            getattr(rushlight, device).synchronize()
        except wanted[id(case)]:
            return
        raise AssertionError(f"no {wanted[id(case)]} like {case.error_pattern!r}")

    check_each("errors", cases(), check)


@pytest.mark.parametrize("device", ["meta"])
def test_meta_gives_the_layout_of_the_cpu(entry, dtype, device, check_each):
    def layouts(case, where):
        args, kwargs = case.mirrored(where)
        with rushlight.device(where):
            results = leaves(function_of(entry)(*args, **kwargs))
        return [(t.shape, t.stride(), t.dtype) for t in results if isinstance(t, rushlight.Tensor)]

    def check(case):
        try:
            args, kwargs = map_leaves(on_meta, (case.args, case.kwargs))
            call_reference(entry, args, kwargs)
        except (RuntimeError, TypeError):
            return  # The result's shape depends on values.
        assert layouts(case, "meta") == layouts(case, "cpu")

    def on_meta(value):
        return value.to("meta") if isinstance(value, torch.Tensor) else value

    cases = list(samples(entry, dtype))
    cases += [replace(case, args=map_leaves(column_major, case.args)) for case in cases]
    check_each("values", (case for case in cases if is_valid(entry, case)), check)


def column_major(value):
    is_matrix = isinstance(value, torch.Tensor) and value.dim() >= 2
    return value.mT.contiguous().mT if is_matrix and value.layout == torch.strided else value


def test_the_manual_names_every_difference():
    manual = (ROOT / "docs/pytorch.md").read_text()
    named = {name for each in DIFFERENCES for name in each.operators.split()}
    assert named <= SECTION_OF.keys()
    assert [name for name in named if f"`{name}" not in manual] == []
