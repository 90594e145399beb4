"""When a result of ours counts as the same as PyTorch's."""

import enum

import torch

from mirror import leaves, map_leaves

# Relative and absolute: the defaults of torch.testing.assert_close.
TOLERANCES = {
    torch.float16: (1e-3, 1e-5),
    torch.bfloat16: (1.6e-2, 1e-5),
    torch.float32: (1.3e-6, 1e-5),
    torch.complex64: (1.3e-6, 1e-5),
    torch.float64: (1e-7, 1e-7),
    torch.complex128: (1e-7, 1e-7),
}


def widened(value):
    """Tensors and dtypes in double precision."""

    def leaf(item):
        dtype = item.dtype if isinstance(item, torch.Tensor) else item
        if not isinstance(dtype, torch.dtype) or dtype not in TOLERANCES:
            return item
        wide = torch.complex128 if dtype.is_complex else torch.float64
        return item.to(wide) if isinstance(item, torch.Tensor) else wide

    return map_leaves(leaf, value)


def _close(actual, expected):
    relative, absolute = TOLERANCES.get(actual.dtype, (0, 0))
    if not relative:
        return actual == expected
    actual, expected = widened([actual, expected.to(actual.dtype)])
    close = torch.isclose(actual, expected, relative, absolute, equal_nan=True)
    if actual.is_complex():  # Infinite in one part, NaN in the other.
        parts = torch.view_as_real(actual), torch.view_as_real(expected.resolve_conj())
        close |= torch.isclose(*parts, relative, absolute, equal_nan=True).all(-1)
    return close


class Error(enum.Enum):
    """How far from the exact result one may be that is not close to PyTorch's."""

    BY_ELEMENT = enum.auto()
    # Terms that cancel leave an error that depends on their order: twice PyTorch's largest.
    OF_SUMS = enum.auto()
    # Factorisations and transforms are accurate in norm, to LAPACK's 30 roundings, times a
    # condition number of which PyTorch's own error is one random draw: 8 times that.
    IN_NORM = enum.auto()


def _as_accurate(actual, expected, exact, error):
    largest = (widened(expected) - exact).abs().nan_to_num(0, 0, 0).max()
    allowed = 2 * largest
    if error is Error.IN_NORM:
        rounding = torch.finfo(actual.dtype).eps / 2 * exact.abs().nan_to_num(0, 0, 0).max()
        allowed = max(8 * largest, 30 * rounding)
    return (widened(actual) - exact).abs() <= allowed


def assert_agrees(actual, expected, exact=None, error=Error.OF_SUMS):
    """`exact()` gives PyTorch's result in double precision, which is as good as its own."""
    ours, theirs = leaves(actual), leaves(expected)
    assert len(ours) == len(theirs), f"{len(ours)} results; expected {len(theirs)}"
    for position, (mine, reference) in enumerate(zip(ours, theirs, strict=True)):
        if not isinstance(reference, torch.Tensor):
            assert type(mine) is type(reference), f"{mine!r}; expected {reference!r}"
            assert mine == reference or (mine != mine and reference != reference), (mine, reference)
            continue
        found, wanted = ((t.dtype, t.shape, t.layout) for t in (mine, reference))
        assert found == wanted, f"result {position} is {found}; expected {wanted}"
        if mine.layout != torch.strided:
            places = [t.detach().to_sparse().coalesce().indices() for t in (mine, reference)]
            assert torch.equal(*places), (
                f"result {position} has entries {places[0]}; not {places[1]}"
            )
        mine, reference = mine.to_dense(), reference.detach().to_dense()
        agrees = _close(mine, reference)
        if not agrees.all() and exact is not None:
            precise = leaves(exact())[position].detach().to_dense()
            agrees |= _close(mine, precise)
            if error is not Error.BY_ELEMENT and mine.dtype in TOLERANCES:
                agrees |= _as_accurate(mine, reference, precise, error)
        assert agrees.all(), (
            f"result {position} differs in {int((~agrees).sum())} of {agrees.numel()}, first at "
            f"{(~agrees).nonzero()[0].tolist()}: {mine[~agrees][:4].tolist()}; "
            f"expected {reference[~agrees][:4].tolist()}"
        )
