"""Truncated SVDs by subspace iteration: algorithms 4.4 and 5.1 of Halko, Martinsson and Tropp,
"Finding structure with randomness" (2011)."""

from rushlight._C import Tensor, functions, linalg, strided
from rushlight._members import overridable


def _truncated_svd(
    A: Tensor, q: int, niter: int, M: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    """`A - M` is never formed, so that a sparse `A` stays sparse."""

    def times(x: Tensor) -> Tensor:
        return A @ x if M is None else A @ x - M @ x

    def adjoint_times(x: Tensor) -> Tensor:
        return A.mH @ x if M is None else A.mH @ x - M.mH @ x

    probes = functions.randn((A.size(-1), q), dtype=A.dtype, device=A.device)
    basis = linalg.qr(times(probes)).Q
    for _ in range(niter):
        basis = linalg.qr(times(linalg.qr(adjoint_times(basis)).Q)).Q
    V, S, Uh = linalg.svd(adjoint_times(basis), full_matrices=False)
    return basis @ Uh.mH, S, V


def _check(name: str, A: Tensor, q: int, niter: int) -> None:
    if A.dim() < 2 or not (A.is_floating_point() or A.is_complex()):
        raise RuntimeError(
            f"{name}: A has shape {list(A.shape)} and dtype {A.dtype}; "
            "expected real floating or complex matrices"
        )
    if q < 0 or niter < 0:
        raise ValueError(f"{name}: q is {q} and niter is {niter}; expected at least 0")


@overridable
def svd_lowrank(
    A: Tensor, q: int | None = 6, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """`U`, `S` and `V` of `q` columns, so that `A - M` is near `U @ diag(S) @ V.mH`."""
    q = 6 if q is None else q
    niter = 2 if niter is None else niter
    _check("svd_lowrank", A, q, niter)
    return _truncated_svd(A, q, niter, None if M is None else M.broadcast_to(A.shape))


@overridable
def pca_lowrank(
    A: Tensor, q: int | None = None, center: bool = True, niter: int = 2
) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean. `V` holds the principal directions."""
    limit = min(A.shape[-2:], default=0)
    q = min(6, limit) if q is None else q
    _check("pca_lowrank", A, q, niter)
    if q > limit:
        raise ValueError(f"pca_lowrank: q is {q}; expected at most {limit} for {list(A.shape)}")
    if not center:
        return _truncated_svd(A, q, niter, None)
    mean = A.sum(-2, keepdim=True).to_dense() / A.size(-2)
    if A.layout != strided:
        return _truncated_svd(A, q, niter, mean.expand(A.shape))
    return _truncated_svd(A - mean, q, niter, None)
