"""Every factorisation, on every kind of hard matrix, at every size where its route may change."""

import numpy as np
import pytest

import hard_matrices
import residuals
import rushlight as torch
from support import BLAS_DTYPES, to_device, to_numpy

THRESHOLD = 30


def square(make):
    return lambda n, dtype: [make(n, dtype)]


def square_general(make):
    return lambda n, dtype: [make(n, n, dtype)]


def square_tall_and_wide(n, dtype):
    short = (2 * n + 1) // 3
    oblong = [hard_matrices.any_rank(*shape, dtype) for shape in [(n, short), (short, n)]]
    if n > 129:  # NumPy would take minutes over all kinds.
        oblong = [{kind: each[kind] for kind in ("random", "of half rank")} for each in oblong]
    return [hard_matrices.any_rank(n, n, dtype), *oblong]


def balanced(n, dtype):
    """LAPACK's `geev` evens out graded rows, and is stable only for the matrix that it then has."""
    matrices = hard_matrices.any_rank(n, n, dtype)
    return {kind: matrix for kind, matrix in matrices.items() if "graded" not in kind}


# The batches for a size.
MATRICES = {
    "lu": square_tall_and_wide,
    "solve": square_general(hard_matrices.full_rank),
    "lu_solve": square_general(hard_matrices.full_rank),
    "inv": square_general(hard_matrices.full_rank),
    "solve_triangular": square(hard_matrices.lower_triangular),
    "cholesky": square(hard_matrices.positive_definite),
    "ldl_solve": square(hard_matrices.positive_definite),
    "qr": square_tall_and_wide,
    "eigh": square(hard_matrices.hermitian),
    "eigvalsh": square(hard_matrices.hermitian),
    "eig": square(balanced),
    "svd": square_tall_and_wide,
    "svdvals": square_tall_and_wide,
}

EVERY_SIZE = [range(n, min(n + 8, 71)) for n in range(0, 71, 8)] + [[129], [500], [1000]]
# Each class of size compiles GPU kernels, so the quick suite has a few.
QUICK = [("float32", [0, 1, 3, 70]), ("complex128", [12])]


def cases(quick, every):
    def label(dtype, sizes):
        return f"{dtype}-{'_'.join(map(str, sorted({sizes[0], sizes[-1]})))}"

    return [pytest.param(*case, id=f"{case[0]}-quick") for case in quick] + [
        pytest.param(dtype, sizes, id=label(dtype, sizes), marks=pytest.mark.sweep)
        for dtype in BLAS_DTYPES
        for sizes in every
    ]


def failures(name, matrices, kinds, tensor):
    with np.errstate(all="ignore"):
        for what, figures in getattr(residuals, name)(matrices, tensor):
            for kind, figure in zip(kinds, figures, strict=True):
                if not figure < THRESHOLD:
                    yield f"{what} is {figure:.3g} for {matrices.shape}, {kind}"


def batches(by_kind, n):
    """One that fills the lanes or is still quick, and a lone matrix, whose route may be another."""
    kinds = list(by_kind)
    yield kinds * (3 if n <= 70 else 1)
    yield [kinds[n % len(kinds)]]
    if n > 70:
        yield from ([kind] for kind in kinds if kind.startswith("near"))


@pytest.mark.parametrize(("dtype", "sizes"), cases(QUICK, EVERY_SIZE))
@pytest.mark.parametrize("name", MATRICES)
def test_scaled_residuals_are_small(name, dtype, sizes, device):
    found = []
    for n in sizes:
        for by_kind in MATRICES[name](n, dtype):
            for kinds in batches(by_kind, n):
                matrices = np.stack([by_kind[kind] for kind in kinds])
                found += failures(name, matrices, kinds, to_device(matrices, device))
    assert not found, "\n".join([f"{len(found)} failures:", *list(dict.fromkeys(found))[:8]])


# The part of each result in which a NaN of the matrix must show.
OUTCOMES = {
    "lu": lambda a: torch.linalg.lu_factor_ex(a).LU,
    "solve": lambda a: torch.linalg.solve_ex(a, torch.ones_like(a[..., :1])).result,
    "inv": lambda a: torch.linalg.inv_ex(a).inverse,
    "solve_triangular": lambda a: torch.linalg.solve_triangular(a, torch.ones_like(a), upper=False),
    "qr": lambda a: torch.linalg.qr(a).R,
    "eigh": lambda a: torch.linalg.eigh(a).eigenvalues,
    "eigvalsh": lambda a: torch.linalg.eigvalsh(a),
    "svd": lambda a: torch.linalg.svd(a).S,
    "svdvals": lambda a: torch.linalg.svdvals(a),
    "cholesky": lambda a: torch.where(torch.linalg.cholesky_ex(a).info == 0, 0, torch.nan),
}


def spoiled(matrices):
    """Every third member is singular, or has a NaN or an infinity in its lower triangle."""
    n = matrices.shape[-1]
    bad = matrices.copy()
    bad[0::12] = np.nan
    bad[3::12, n - 1, n // 2] = np.nan
    bad[6::12, n // 2, 0] = np.inf
    bad[9::12] = 0
    return bad


@pytest.mark.parametrize(
    ("dtype", "sizes"),
    cases([("float32", [3, 70])], [[1, 2, 8], [9, 16, 24], [33, 64], [100, 129], [260]]),
)
@pytest.mark.parametrize("name", OUTCOMES)
def test_a_bad_member_shows_and_spoils_no_other(name, dtype, sizes, device):
    for n in sizes:
        by_kind = MATRICES[name](n, dtype)[0]
        kinds = (list(by_kind) * 4)[: 24 if n <= 70 else 12]
        matrices = np.stack([by_kind[kind] for kind in kinds])
        tensor = to_device(spoiled(matrices), device)
        labels = ["spoiled" if i % 3 == 0 else kind for i, kind in enumerate(kinds)]
        found = failures(name, matrices, labels, tensor)
        assert [failure for failure in found if not failure.endswith("spoiled")] == []
        for batch in tensor[:4], tensor[3:4]:
            outcome = to_numpy(OUTCOMES[name](batch))
            assert np.isnan(outcome[-1]).any(), f"a NaN was lost at order {n}"
