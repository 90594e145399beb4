"""The names that PyTorch scripts touch beside tensors."""

from typing import Optional

import pytest

import rushlight as torch


def function(x):
    return x


@pytest.mark.parametrize(
    "hint",
    [
        torch.compile(disable=True),
        torch.compiler.allow_in_graph,
        torch._dynamo.assume_constant_result,
        torch.jit.script,
        torch.jit.ignore,
        torch.jit.ignore(drop=True),
        torch.jit.unused,
        lambda traced: torch.jit.trace(traced, torch.ones(1)),
    ],
)
def test_a_hint_returns_the_function(hint):
    assert hint(function) is function


@pytest.mark.parametrize(
    ("kind", "member", "stranger"),
    [
        (int, 1, "1"),
        (list[int], [1, 2], [1, "2"]),
        (tuple[int, str], (1, "2"), (1, "2", 3)),
        (tuple[int, ...], (1, 2, 3), [1]),
        (dict[str, list[int]], {"a": [1]}, {"a": 1}),
        (Optional[int], None, 1.0),  # noqa: UP045
    ],
)
def test_jit_isinstance_looks_into_containers(kind, member, stranger):
    assert torch.jit.isinstance(member, kind)
    assert not torch.jit.isinstance(stranger, kind)


def test_archives_of_torchscript_are_refused():
    with pytest.raises(NotImplementedError, match="state_dict"):
        torch.jit.load("model.pt")


def test_the_tf32_flag_is_the_precision_of_products():
    matmul = torch.backends.cuda.matmul
    try:
        matmul.allow_tf32 = True
        assert (torch.get_float32_matmul_precision(), matmul.fp32_precision) == ("high", "tf32")
    finally:
        matmul.fp32_precision = "ieee"
    assert (torch.get_float32_matmul_precision(), matmul.allow_tf32) == ("highest", False)


def test_flags_are_restored_after_their_block():
    cudnn = torch.backends.cudnn
    with cudnn.flags(benchmark=True):
        assert (cudnn.enabled, cudnn.benchmark) == (False, True)
    assert (cudnn.enabled, cudnn.benchmark) == (True, False)


def test_the_accelerator_is_the_first_kind_of_gpu():
    kinds = [
        torch.device(name) for name in ("cuda", "vulkan") if getattr(torch, name).is_available()
    ]
    assert torch.accelerator.current_accelerator() == next(iter(kinds), None)
    assert torch.accelerator.is_available() == (torch.accelerator.device_count() > 0) == bool(kinds)


def test_only_cuda_has_a_compute_capability(device):
    module = getattr(torch, device)
    properties = module.get_device_properties()
    assert module.get_device_capability() == (properties.major, properties.minor)
    assert (properties.major > 0) == bool(module.get_arch_list()) == (device == "cuda")


def test_anomaly_detection_says_that_it_is_missing():
    with pytest.warns(UserWarning, match="does not detect"), torch.autograd.detect_anomaly():
        pass
