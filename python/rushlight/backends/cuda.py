"""The flags of CUDA's matrix products and attention."""

import contextlib
from collections.abc import Callable

from rushlight import _C, _devices


class _MatrixProducts:
    # Only remembered: sums are always formed in float32.
    allow_bf16_reduced_precision_reduction = False
    allow_fp16_reduced_precision_reduction = False
    allow_fp16_accumulation = False

    @property
    def allow_tf32(self) -> bool:
        """`set_float32_matmul_precision` as a flag."""
        return _C.get_float32_matmul_precision() != "highest"

    @allow_tf32.setter
    def allow_tf32(self, allowed: bool) -> None:
        _C.set_float32_matmul_precision("high" if allowed else "highest")

    @property
    def fp32_precision(self) -> str:
        """The same, as "tf32" or "ieee"."""
        return "tf32" if self.allow_tf32 else "ieee"

    @fp32_precision.setter
    def fp32_precision(self, name: str) -> None:
        if name not in ("ieee", "none", "tf32"):
            raise RuntimeError(f"fp32_precision: got {name!r}; expected 'ieee', 'none' or 'tf32'")
        self.allow_tf32 = name == "tf32"


matmul = _MatrixProducts()


def is_built() -> bool:
    """Whether there is a CUDA device."""
    return _devices.cuda.is_available()


def _remembered_flag(is_enabled: bool = True) -> tuple[Callable[[bool], None], Callable[[], bool]]:
    def enable(enabled: bool) -> None:
        nonlocal is_enabled
        is_enabled = enabled

    return enable, lambda: is_enabled


# Attention chooses its own route.
enable_cudnn_sdp, cudnn_sdp_enabled = _remembered_flag()
enable_flash_sdp, flash_sdp_enabled = _remembered_flag()
enable_math_sdp, math_sdp_enabled = _remembered_flag()
enable_mem_efficient_sdp, mem_efficient_sdp_enabled = _remembered_flag()
allow_fp16_bf16_reduction_math_sdp, fp16_bf16_reduction_math_sdp_allowed = _remembered_flag(False)


def is_flash_attention_available() -> bool:
    """Whether there is a CUDA device: attention is fused on all of them."""
    return is_built()


def sdp_kernel(*hints: bool, **options: bool) -> contextlib.AbstractContextManager[None]:
    """A `with` block that changes nothing."""
    return contextlib.nullcontext()
