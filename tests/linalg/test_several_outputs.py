"""An `out` form with several results loses no input when it raises."""

import pytest

import rushlight as torch
from rushlight import linalg


@pytest.mark.parametrize("function", [linalg.lu_factor, linalg.ldl_factor, linalg.polar])
def test_a_refused_output_leaves_the_earlier_ones(function, device):
    a = torch.tensor([[2.0, 1.0], [1.0, 3.0]], device=device)
    with pytest.raises(RuntimeError, match="dtype bool"):
        function(a, out=(a, torch.empty(0, dtype=torch.bool, device=device)))
    assert a.tolist() == [[2, 1], [1, 3]]


@pytest.mark.parametrize("shape", [(0,), (2, 2)])
def test_two_results_cannot_share_an_output(shape, device):
    out = torch.empty(shape, device=device)
    with pytest.raises(RuntimeError, match="overlaps"):
        linalg.polar(torch.eye(2, device=device), out=(out, out))


@pytest.mark.parametrize(
    ("function", "others"), [(linalg.cholesky_ex, 1), (linalg.ldl_factor_ex, 2)]
)
def test_a_checked_failure_in_place_keeps_the_matrix(function, others, device):
    a = torch.full((2, 2), 4.0, device=device).mT
    integers = (torch.empty(0, dtype=torch.int32, device=device) for _ in range(others))
    with pytest.raises(linalg.LinAlgError):
        function(a, check_errors=True, out=(a, *integers))
    assert a.tolist() == [[4, 4], [4, 4]]
