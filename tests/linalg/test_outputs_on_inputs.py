"""A factorisation or solution may overwrite one of its arguments."""

import numpy as np
import pytest

import rushlight as torch
from support import to_device, to_numpy

CALLS = """linalg.lu_factor_ex(a,out=out) linalg.inv_ex(a,out=out) linalg.solve_ex(b,a,out=out)
    linalg.solve_ex(a,b,out=out) linalg.qr(a,out=out) torch.geqrf(a,out=out) linalg.eigh(a,out=out)
    linalg.svd(a,out=out) linalg.householder_product(a,b[0],out=out) torch.ormqr(b,b[0],a,out=out)
    torch.cholesky_solve(b,a,out=out)"""


@pytest.mark.parametrize("call", CALLS.split())
@pytest.mark.parametrize("by_columns", [False, True])
def test_out_may_be_an_argument(call, by_columns):
    a, b = to_device(np.random.default_rng(0).standard_normal((2, 30, 30)), "cpu")
    a = a.mT.clone() if by_columns else a.clone()
    names = {"torch": torch, "linalg": torch.linalg, "a": a, "b": b}
    expected = eval(call, names | {"out": None})
    if isinstance(expected, torch.Tensor):
        out = a
    else:
        place = [part.shape for part in expected].index(a.shape)
        out = tuple(a if i == place else torch.empty_like(part) for i, part in enumerate(expected))
        expected = expected[place]
    eval(call, names | {"out": out})
    np.testing.assert_array_equal(to_numpy(a), to_numpy(expected))
