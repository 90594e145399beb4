"""The samples of op_db, and what PyTorch makes of them."""

from dataclasses import dataclass

import torch

import open_results
from agreement import widened
from mirror import Mirror, map_leaves


@dataclass(frozen=True)
class Case:
    """The arguments of one call, as PyTorch's objects."""

    args: tuple
    kwargs: dict
    dtype: torch.dtype | None = None
    error_pattern: str = ""

    def mirrored(self, device):
        return Mirror(device)((self.args, self.kwargs))

    def __str__(self):
        def brief(value):
            if not isinstance(value, torch.Tensor):
                return value
            if value.layout != torch.strided:
                return f"{value.dtype}{list(value.shape)}/{value.layout}"
            if value.numel() <= 6:
                return f"{value.dtype}{value.tolist()}"
            return f"{value.dtype}{list(value.shape)}/{list(value.stride())}"

        return str(map_leaves(brief, (self.args, self.kwargs)))[:400]


def case_of(sample, dtype=None, error_pattern=""):
    def on_cpu(value):  # Some samples name a GPU if the machine has one.
        is_gpu = isinstance(value, str | torch.device) and str(value).startswith("cuda")
        if isinstance(value, torch.Tensor) and value.is_cuda:
            return value.cpu()
        return "cpu" if is_gpu else value

    def attached(value):  # A view that was taken without grad mode claims a gradient but gets none.
        is_view = isinstance(value, torch.Tensor) and value._base is not None
        is_cut_off = is_view and value.requires_grad and value.grad_fn is None
        return value.detach().requires_grad_() if is_cut_off else value

    given = ((sample.input, *sample.args), sample.kwargs)
    args, kwargs = map_leaves(lambda value: attached(on_cpu(value)), given)
    return Case(args, kwargs, dtype, error_pattern)


def samples(entry, dtype, **options):
    return (case_of(sample, dtype) for sample in entry.sample_inputs("cpu", dtype, **options))


def call_reference(entry, args, kwargs):
    pinned = open_results.pinned_keywords(entry.name, kwargs)
    args = open_results.pinned_arguments(entry.name, args)
    if "stable" in pinned:  # It makes the others keywords too.
        args, kwargs = args[:1], dict(zip(("dim", "descending"), args[1:], strict=False)) | kwargs
    return entry.op(*args, **kwargs | pinned)


def exact_of(entry, case):
    """The result in double precision, to which integers are promoted too."""
    torch.set_default_dtype(torch.float64)
    try:
        return call_reference(entry, *widened((case.args, case.kwargs)))
    finally:
        torch.set_default_dtype(torch.float32)


def expected_of(entry, case):
    """In a dtype that PyTorch supports only on CUDA, its wide result is rounded."""
    try:
        return call_reference(entry, case.args, case.kwargs)
    except RuntimeError:
        if case.dtype in entry.supported_dtypes("cpu"):
            raise

    # PyTorch's transforms widen bfloat16, and there is no complex32 here for their spectra.
    narrow = {widened(case.dtype): case.dtype}
    if entry.name.startswith(("fft.", "stft")):
        real = torch.float32 if case.dtype == torch.bfloat16 else case.dtype
        narrow = {torch.float64: real, torch.complex128: torch.complex64}

    def rounded(result):
        is_wide = isinstance(result, torch.Tensor) and result.dtype in narrow
        return result.to(narrow[result.dtype]) if is_wide else result

    return map_leaves(rounded, call_reference(entry, *widened((case.args, case.kwargs))))


def is_valid(entry, case):
    try:
        entry.op(*case.args, **case.kwargs)
    except Exception:
        return False
    return True
