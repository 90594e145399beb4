"""Randomised SVDs are exact for a matrix whose rank they reach."""

import numpy as np
import pytest

import rushlight as torch
from support import to_device, to_numpy


@pytest.mark.parametrize("form", ["clone", "to_sparse", "to_sparse_csr"])
@pytest.mark.parametrize("shape", [(9, 6), (6, 9)])
def test_low_rank_matrices_are_recovered(form, shape):
    parts = np.random.default_rng(0).standard_normal((2, 2, 9, 2)) @ [1, 1j]
    matrix = parts[0, :, : shape[0]].T @ parts[1, :, : shape[1]]
    a = getattr(to_device(matrix, "cpu"), form)()
    torch.manual_seed(0)
    for (u, s, v), expected in [
        (torch.svd_lowrank(a, 3), matrix),
        (torch.svd_lowrank(a, 3, M=torch.ones(shape[1], dtype=a.dtype)), matrix - 1),
        (torch.pca_lowrank(a, 3), matrix - matrix.mean(0)),
    ]:
        np.testing.assert_allclose(to_numpy(u * s @ v.mH), expected, atol=1e-12)
        values = np.linalg.svd(expected, compute_uv=False)
        np.testing.assert_allclose(to_numpy(s), values[:3], atol=1e-12)


def test_more_components_than_there_are():
    with pytest.raises(ValueError, match="pca_lowrank: q is 4"):
        torch.pca_lowrank(torch.ones(5, 3), 4)
