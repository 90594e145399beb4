"""One typical call of every core operator, as source that both libraries run.

Beside `torch` and the edge `n`, a call may name the tensors of sweep_inputs.py.
"""

# The functions that are called with the same arguments.
_BY_ARGUMENTS = {
    "x": (
        "abs alias_copy aminmax angle argsort asinh atan atleast_1d atleast_2d atleast_3d ceil "
        "clone cos cosh count_nonzero cumulative_trapezoid deg2rad diag diagonal diagonal_copy "
        "diff erf erfc exp exp2 expm1 flatten fliplr flipud floor frac frexp gradient histc i0 "
        "isfinite isinf isnan isneginf isposinf isreal max mean median min msort nan_to_num "
        "nanmean nansum neg ones_like positive rad2deg ravel rot90 round sgn sigmoid "
        "sign signbit sin sinc sinh sort square squeeze squeeze_copy std std_mean sum t t_copy "
        "tan tanh trace trapezoid trapz tril triu trunc var var_mean zeros_like"
    ),
    # On CUDA, PyTorch may give the upper of two middle elements, which near zero are not close.
    "near_one": "nanmedian",
    "unit": "acos asin atanh erfinv logit",
    "pos": "acosh digamma lgamma log log10 log1p log2 reciprocal rsqrt sqrt",
    "z": "conj conj_physical imag real resolve_conj resolve_neg view_as_real",
    "mask": "all any argwhere logical_not nonzero",
    "i": "bitwise_not unique unique_consecutive",
    "j": "mode",
    "row": "diag_embed diagflat",
    "labels": "bincount",
    "pairs": "view_as_complex",
    "points": "corrcoef cov",
    "x, y": (
        "add allclose atan2 block_diag broadcast_tensors complex copysign dist eq equal fmax "
        "fmin ge gt heaviside hypot inner isclose le logaddexp logaddexp2 lt matmul maximum "
        "minimum mm mul ne nextafter rsub sub"
    ),
    "x, pos": "div floor_divide fmod remainder true_divide xlogy",
    "pos, x": "float_power polar pow",
    "x, j": "ldexp",
    "i, j": (
        "bitwise_and bitwise_left_shift bitwise_or bitwise_right_shift bitwise_xor gcd isin lcm"
    ),
    "mask, other_mask": "logical_and logical_or logical_xor",
    "x, 1": (
        "amax amin argmax argmin cummax cummin cumsum log_softmax logcumsumexp logsumexp "
        "softmax unsqueeze unsqueeze_copy"
    ),
    "near_one, 1": "cumprod prod",
    "(x, y)": "cat column_stack dstack hstack stack vstack",
    "x, 2": "chunk hsplit kthvalue tensor_split unsafe_chunk vsplit",
    "x, n // 2": "split unsafe_split",
    "flat, flat": "dot vdot",
    "row, row": "cartesian_prod outer",
    "n, n": "ones tril_indices triu_indices zeros",
    "x, 0, 1": "movedim select transpose transpose_copy",
    "x, 1, 1, n // 2": "narrow narrow_copy",
    "x, (1, 0)": "flip permute permute_copy",
    "x, (-1,)": "reshape view_copy",
    "row, (n, n)": "broadcast_to expand_copy",
    "x, (n // 2, n - n // 2)": "split_with_sizes split_with_sizes_copy",
    "batch": "unbind unbind_copy",
    "x, y, pos": "addcdiv addcmul",
    "x, 0.3, 1": "nanquantile quantile",
    "x, 0, rows, y": "index_add",
    "x, 1, columns, y": "scatter_add",
    "x, 0.5": "clamp_max clamp_min fill full_like",
    "pos, near_one": "igamma igammac",
}

_OTHERS = {
    "H": "z.H",
    "T": "x.T",
    "__getitem__": "x[rows]",
    "__radd__": "2 + x",
    "__rand__": "5 & i",
    "__rmatmul__": "x.__rmatmul__(y)",
    "__rmod__": "7 % pos",
    "__rmul__": "2 * x",
    "__ror__": "5 | i",
    "__rpow__": "2**x",
    "__rsub__": "2 - x",
    "__rxor__": "5 ^ i",
    "addbmm": "torch.addbmm(one, batch, batch)",
    "addmm": "torch.addmm(row, x, y)",
    "addmv": "torch.addmv(row, x, row)",
    "addr": "torch.addr(x, row, row)",
    "arange": "torch.arange(n * n)",
    "baddbmm": "torch.baddbmm(batch, batch, batch)",
    "bfloat16": "x.bfloat16()",
    "bmm": "torch.bmm(batch, batch)",
    "bool": "x.bool()",
    "broadcast_shapes": "torch.broadcast_shapes((n, 1), (1, n))",
    "bucketize": "torch.bucketize(x, edges)",
    "byte": "pos.byte()",
    "cdist": "torch.cdist(points, points)",
    "cdouble": "x.cdouble()",
    "cfloat": "x.cfloat()",
    "char": "pos.char()",
    "clamp": "torch.clamp(x, -0.5, 0.5)",
    "combinations": "torch.combinations(row)",
    "constant_pad_nd": "torch.constant_pad_nd(x, (1, 2, 1, 2))",
    "contiguous": "x.T.contiguous()",
    "cross": "torch.cross(triples, triples + 1, 1)",
    "diagonal_scatter": "torch.diagonal_scatter(x, row)",
    "double": "x.double()",
    "dsplit": "torch.dsplit(pairs, 2)",
    "einsum": "torch.einsum('ij,kj->ik', x, y)",
    "expand": "row.expand(n, n)",
    "expand_as": "row.expand_as(x)",
    "eye": "torch.eye(n)",
    "float": "i.float()",
    "full": "torch.full((n, n), 1.5)",
    "gather": "torch.gather(x, 1, columns)",
    "half": "x.half()",
    "histogram": "torch.histogram(x, 100)",
    "histogramdd": "torch.histogramdd(triples, 10)",
    "index_copy": "torch.index_copy(x, 0, order, y)",
    "index_fill": "torch.index_fill(x, 0, rows, 1.5)",
    "index_put": "torch.index_put(x, (order,), y)",
    "index_reduce": "torch.index_reduce(x, 0, rows, y, 'amax')",
    "index_select": "torch.index_select(x, 0, rows)",
    "int": "pos.int()",
    "item": "one.item()",
    "kron": "torch.kron(row, row)",
    "lerp": "torch.lerp(x, y, 0.3)",
    "linspace": "torch.linspace(0, 1, n * n)",
    "logspace": "torch.logspace(0, 1, n * n)",
    "long": "pos.long()",
    "mH": "z.mH",
    "mT": "x.mT",
    "masked_fill": "torch.masked_fill(x, mask, 1.5)",
    "masked_scatter": "torch.masked_scatter(x, mask, y)",
    "masked_select": "torch.masked_select(x, mask)",
    "meshgrid": "torch.meshgrid(row, row, indexing='ij')",
    "mv": "torch.mv(x, row)",
    "mvlgamma": "torch.mvlgamma(pos, 2)",
    "new_full": "x.new_full((n, n), 1.5)",
    "new_ones": "x.new_ones((n, n))",
    "new_zeros": "x.new_zeros((n, n))",
    "nonzero_static": "torch.nonzero_static(mask, size=n * n // 2)",
    "polygamma": "torch.polygamma(2, pos)",
    "put": "torch.put(x, places, flat)",
    "renorm": "torch.renorm(x, 2, 0, 1)",
    "repeat": "row.repeat(n, 1)",
    "repeat_interleave": "torch.repeat_interleave(x, counts, 0)",
    "reshape_as": "x.reshape_as(flat)",
    "roll": "torch.roll(x, 2, 1)",
    "scalar_tensor": "torch.scalar_tensor(1.5)",
    "scatter": "torch.scatter(x, 1, orders, y)",
    "scatter_reduce": "torch.scatter_reduce(x, 1, columns, y, 'amax')",
    "searchsorted": "torch.searchsorted(edges, x)",
    "select_scatter": "torch.select_scatter(x, row, 0, 1)",
    "short": "pos.short()",
    "slice_scatter": "torch.slice_scatter(x, y[1:], 0, 1)",
    "sum_to_size": "x.sum_to_size(1, n)",
    "take": "torch.take(x, places)",
    "take_along_dim": "torch.take_along_dim(x, columns, 1)",
    "tensordot": "torch.tensordot(x, y, 1)",
    "tile": "torch.tile(row, (n, 1))",
    "to": "x.to(torch.float64)",
    "topk": "torch.topk(x, min(n // 2, 50))",
    "unflatten": "torch.unflatten(flat, 0, (n, n))",
    "unfold": "x.unfold(1, 3, 2)",
    "unfold_copy": "torch.unfold_copy(x, 1, 3, 2)",
    "unravel_index": "torch.unravel_index(places, (n, n))",
    "view": "x.view(-1)",
    "view_as": "x.view_as(flat)",
    "where": "torch.where(mask, x, y)",
    "zero_": "blank.zero_()",
}

CASES = _OTHERS | {
    name: f"torch.{name}({arguments})"
    for arguments, names in _BY_ARGUMENTS.items()
    for name in names.split()
}

# Their work grows faster than their input, or is long for each element: they get half the edge.
HEAVY = {
    *("__rmatmul__", "addmm", "einsum", "inner", "matmul", "mm", "tensordot", "combinations"),
    *("igamma", "igammac", "isin", "nanquantile", "quantile"),
}

# They are also given the device.
FACTORIES = {
    *("arange", "eye", "full", "linspace", "logspace", "ones", "scalar_tensor", "zeros"),
    *("tril_indices", "triu_indices"),
}
