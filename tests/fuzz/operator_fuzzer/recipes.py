"""Plausible arguments for the operators whose parameters' types and names do not tell enough.

A key is a pattern for names, and the first that matches counts. An overload is "name/overload",
which "name" matches too; "F." begins a name in nn.functional, and is dropped if nothing matches.
A recipe gives leading arguments by position and others by name, in the words of plausible.py:

b c i j k n   distinct small sizes          X(*shape)     a tensor of the call's dtype
s             the call's usual shape        W, U, D, S    written; in (0, 1); definite; sparse
batch         up to two leading sizes       B(*shape)     of bools
r, space      the digit in a name such as   I(fill, ...)  of int64 below `fill`, or those listed
              conv2d, and as many sizes     one, text     one of these values, or of these words
"""

_IMAGE = "X(n, c, *space)"
_SQUARE = "D(*batch, n, n)"
_PIVOTS = "X(*batch, n, dtype='int32', fill=(n,))"
_WINDOWS = "kernel_size=[2] * r, stride=[one(1, 2)] * r, padding=[one(0, 1)] * r"
_CONVOLUTION = "stride=[1] * r, padding=[one(0, 1)] * r, dilation=[1] * r, output_padding=[0] * r"
_STATISTICS = "weight=X(c), bias=X(c), running_mean=W(c), running_var=W(c, fill='unit')"
_LAYERS = "has_biases=True, num_layers=1, dropout=0.0, bidirectional=False, batch_first=False"
_STEP = "[W(i, j), W(k)], [X(i, j), X(k)]"
_STATE = "[W(i, j, fill='unit'), W(k, fill='unit')]"
_COUNTS = "[W(dtype='float32', fill=(1,), device='cpu')] * 2"


def _cell(gates):
    return f"X({gates} * j, i), X({gates} * j, j), X({gates} * j), X({gates} * j)"


def _recurrent(name, gates, state):
    layer, cell = (state.replace("*", batch) for batch in ("1, b", "b"))
    packed = "X(2 * b + 1, i), X(3, dtype='int64', fill=(b, b, 1), device='cpu')"
    return {
        f"{name}_cell": f"X(b, i), {cell}, {_cell(gates)}",
        f"{name}/.+": f"{packed}, {layer}, [{_cell(gates)}], {_LAYERS}",
        name: f"X(n, b, i), {layer}, [{_cell(gates)}], {_LAYERS}",
    }


RECIPES = {
    # Shapes and views.
    r"(new_)?empty_strided": "size=[i, j], stride=[j, 1]",
    "empty_permuted": "[i, j, k], [2, 0, 1]",
    "as_strided(_|_copy)?": "X(i, j), [j, i], [1, j]",
    "as_strided_scatter": "X(i, j), X(j, i), [j, i], [1, j]",
    "unflatten": "X(i, j * k), 1, one([j, k], [-1, k])",
    "reshape|view(_copy)?/": ("X(i, j, k), one([k, -1], [j, i, k])", "X(i, j), [i, j]"),
    "expand(_copy)?|broadcast_to": "X(i, 1), [k, one(i, -1), j]",
    "permute(_copy)?": "X(i, j, k), [2, 0, 1]",
    "movedim": "X(i, j, k), [0, 1], [2, 0]",
    "view_as_complex(_copy)?": "X(i, 2)",
    "view_as_real(_copy)?|imag": "X(*s, dtype='complex64')",
    "narrow/tensor": "X(i, j), 0, I(2), 1",
    "split_copy/into": "X(2 * i, j), i, 0, [W(i, j)] * 2",
    "split_with_sizes_copy/into": "X(i + j, k), [i, j], 0, [W(i, k), W(j, k)]",
    "unbind_copy/into": "X(2, j), 0, [W(j)] * 2",
    "split_with_sizes(_copy)?|split/.+": "X(i + j, k), [i, j], 0",
    "tensor_split/tensor.*": "X(i, j), one(I((2,)), I((1, 3), 2))",
    "[hvd]split": "X(4, 6, 8)",
    "meshgrid|cartesian_prod": "[X(i), X(j), X(k)]",
    "repeat|tile": "X(i, j), [2, 1, 3]",
    "roll": ("X(i, j), [1, k], [0, 1]", "X(*s), [k], []"),
    "rot90": "X(i, j, k), dims=[1, 2]",
    "(constant_)?pad(_nd)?": "X(n, c, 5, 6), [1, 2, one(0, -1), 2]",
    "diagonal_scatter": "X(i, i), X(i), 0, 0, 1",
    "select_scatter": "X(i, j), X(j), 0, 1",
    "slice_scatter": "X(i, j), X(i, 1), 1, 0, 1, 1",
    "fill_diagonal_": ("X(i, j)", "X(i, i, i)"),
    "fill_?": "X(*s), one(1, X())",
    "masked_fill": "X(*s), B(*s), one(1, X())",
    "is_nonzero": "X(1)",
    "arange|range": "start=0, end=n, step=one(1, 0.5)",
    "linspace|logspace": "one(0, X()), one(1, X()), n",
    "randint(_like)?|random_": "low=0, high=n, to=n",
    "uniform_": "X(*s), 0.0, 1.0",
    # Indices.
    "gather": "X(i, j), 1, I(j, i, k)",
    "take": "X(i, j), I(i, k)",
    "take_along_dim": "X(i, j), I(j, i, k), one(1, None)",
    "index_select": "X(i, j), 1, I(j, k)",
    "index_put_?": ("X(i, j), [I(i, k)], X(k, j)", "X(i, j), [B(i, j)], X()"),
    "scatter/.*value.*": "X(i, j), 1, I(j, i, k)",
    "scatter(_add|_reduce)?": "X(i, j), 1, I(j, i, k), X(i, k)",
    "index_fill": "X(i, j), 1, I(j, k), one(1, X())",
    "index_(add|copy|reduce)": "X(i, j), 1, I(j, k), X(i, k)",
    "put": "X(i, j), I(i, k), X(k)",
    "bincount": "I(j, k), one(None, X(k))",
    "repeat_interleave/positions": "I(3, k)",
    "repeat_interleave/": "X(i, j), I(3, j), 1, None",
    "unravel_index": "I(i, k), [i, j]",
    "one_hot": "I(c, *s), one(-1, c)",
    "searchsorted": "X(j, fill='rising'), sorter=one(None, I('rising', j))",
    "bucketize": "boundaries=X(j, fill='rising')",
    "combinations|(linalg.)?vander": "X(n)",
    "(nan)?quantile": "X(*s), one(0.5, U(k))",
    "histogram": ("X(*s), X(k, fill='rising')", "X(*s), k, weight=X(*s)"),
    "_histogramdd_bin_edges": "X(n, 2), [i, j], range=one(None, [0.0, 1.0] * 2)",
    "_histogramdd_from_bin_tensors": "X(n, 2), [X(i, fill='rising'), X(j, fill='rising')]",
    "multinomial": "U(*batch[:1], n), 2",
    "bernoulli_?|poisson": "U(*s)",
    "binomial": "X(*s, fill=9), U(*s)",
    "normal": "std=one(1.0, U(*s))",
    "gradient": ("X(i, j)", "X(i, j), spacing=[X(i, fill='rising')], dim=[0]"),
    "cov": "X(i, n), fweights=one(None, I((1, 2), n)), aweights=one(None, U(n))",
    # Products and factorisations.
    "dot|vdot|outer": "X(n), X(n)",
    "addr": "X(i, j), X(i), X(j)",
    "(linalg.)?cross": "X(n, 3), X(n, 3), dim=1",
    "tensordot": "X(i, j, k), X(k, j, n), dims_self=[1, 2], dims_other=[1, 0]",
    "einsum": "text('ij,jk->ik ...j,jk ij,jk-> ...a,ab->b...'), [X(i, j), X(j, k)]",
    "chain_matmul|linalg.multi_dot": "[X(i, j), X(j, k), X(k, n)]",
    "mv": "one(X, S)(i, j), X(j)",
    "addmv": "X(i), one(X, S)(i, j), X(j)",
    "(mm|addmm)/.+": "input=X(i, j, dtype='float16'), mat1=X(i, j, dtype='float16'), "
    "mat2=X(j, j, dtype='float16')",
    "(bmm|baddbmm)/.+": "input=X(b, j, j, dtype='float16'), mat2=X(b, j, j, dtype='float16'), "
    "batch1=X(b, j, j, dtype='float16'), batch2=X(b, j, j, dtype='float16')",
    "mm": "one(X, X, S)(i, j), one(X, X, S)(j, k)",
    "addmm": "X(i, k), one(X, X, S)(i, j), X(j, k)",
    "bmm": "one(X, X, S)(b, i, j), X(b, j, k)",
    "baddbmm": "X(b, i, k), X(b, i, j), X(b, j, k)",
    "addbmm": "X(i, k), X(b, i, j), X(b, j, k)",
    "matmul": "one(X, X, S)(*batch, i, j), one(X(*batch, j, k), X(j, k), X(j))",
    "linear": "X(*batch, i), X(j, i), X(j)",
    "bilinear": "X(*batch, i), X(*batch, j), X(k, i, j), X(k)",
    "linalg.lstsq": "X(*batch, i, j), X(*batch, i, k)",
    "lu_unpack": f"{_SQUARE}, {_PIVOTS}",
    "lu_solve": f"X(*batch, n, k), {_SQUARE}, {_PIVOTS}",
    "linalg.(lu|ldl)_solve": f"{_SQUARE}, {_PIVOTS}, X(*batch, n, k)",
    "linalg.solve(_ex|_triangular)?": f"{_SQUARE}, X(*batch, n, one(k, n))",
    "(triangular|cholesky)_solve": f"X(*batch, n, k), {_SQUARE}",
    "linalg.tensorsolve": "X(i, j, i * j), X(i, j)",
    "linalg.tensorinv": "X(i, j, i * j), 2",
    "linalg.householder_product|orgqr": "X(*batch, n + 1, n), X(*batch, n)",
    "ormqr": "X(*batch, n + 1, n), X(*batch, n), X(*batch, n + 1, n + 1)",
    "linalg.qr": "X(*batch, i, j), text('reduced complete r')",
    "(linalg.)?(svd(vals)?|pinv(erse)?|matrix_(rank|norm)|lu(_factor(_ex)?)?)|geqrf": (
        "X(*batch, i, j), rcond=1e-3, tol=1e-3, driver=None",
        f"{_SQUARE}, rcond=U(), tol=U(), driver=None",
    ),
    r"(linalg.)?(inv\w*|s?(log)?det|chol\w*|eig\w*|ldl\w*|cond|matrix_\w+)|linalg.polar": _SQUARE,
    # Transforms.
    "windows.general_cosine": "n, a=[0.5, 0.5]",
    r"fft.\w*fft[2n]": "X(*batch, i, j), s=one(None, [k, n]), dim=[-2, -1]",
    "stft": "X(b, 32), 8, window=X(8), win_length=8, return_complex=True",
    "istft": "X(b, 5, n, dtype='complex64'), 8, 2, 8, window=U(8, dtype='float32')",
    # Sparse tensors.
    "sparse_coo_tensor": "I(2, 2, n), X(n), [i, j]",
    "sparse_(csr|csc|compressed)_tensor": "I((0, 1, 3), 3), I((1, 0, 1), 3), X(3), [2, 2], "
    "layout=code('torch.sparse_csr', 'torch.sparse_csc', 'None')",
    "_?(indices|values)|coalesce|sparse.(sum|(log_)?softmax)": "S(*s, layouts='coo hybrid')",
    r"(crow|col|ccol|row)_indices": "S(*batch[:1], i, j, layouts='csr csc')",
    r"to_(dense|sparse\w*)": "one(X, S)(*batch[:1], i, j)",
    "sparse_mask": "X(i, j), S(i, j)",
    "spmm|sparse.mm": "S(i, j), one(X, S)(j, k)",
    "sparse.addmm": "X(i, k), S(i, j), X(j, k)",
    "sparse.sampled_addmm": "S(i, k), X(i, j), X(j, k)",
    "sparse.spdiags": "X(2, j), I((0, 1), 2), [i, j]",
    "sparse.spsolve": "S(3, 3), one(X(3), X(3, k))",
    # Layers.
    "prelu": "X(n, c, i), X(c)",
    "glu": "X(i, 4), -1",
    "gumbel_softmax": "X(*s), 1.0",
    r"scaled_dot_product_attention|_attention_\w+": "X(b, c, i, k), X(b, c, j, k), X(b, c, j, n), "
    "attn_mask=one(None, None, B(i, j), X(b, 1, i, j)), dropout_p=one(0.0, 0.5)",
    "F.multi_head_attention_forward": "X(i, b, 4), X(j, b, 4), X(j, b, 4), 4, 2, X(12, 4), X(12), "
    "None, None, False, 0.0, X(4, 4), X(4)",
    r"conv\dd_padding": f"{_IMAGE}, X(k, c, *[3] * r), X(k), [1], groups=1",
    r"conv(\dd|olution)": (
        f"{_IMAGE}, X(k, c, *[3] * r), X(k), {_CONVOLUTION}, groups=1, transposed=False",
        f"{_IMAGE}, X(c, 1, *[3] * r), None, {_CONVOLUTION}, groups=c",
    ),
    r"conv_transpose\dd": f"{_IMAGE}, X(c, k, *[3] * r), X(k), {_CONVOLUTION}, groups=1",
    "conv_tbc": "X(n, b, i), X(2, i, k), X(k)",
    "_conv_input": "[n, c, 6, 6], X(k, c, 3, 3), X(n, k, 4, 4), [1], [0], [1], 1",
    "_conv_weight": "X(n, c, 6, 6), [k, c, 3, 3], X(n, k, 4, 4), [1], [0], [1], 1",
    "F.embedding(_bag)?": "I(n, i, j), W(n, k), mode=text('sum mean max')",
    "embedding": "X(n, k), I(n, *s)",
    "embedding_renorm_": "X(n, k), I(n, *s), 1.0, 2.0",
    "embedding_bag": "X(n, k), I(n, 9), I((0, 2, 9), 3), per_sample_weights=one(None, X(9))",
    "F.(interpolate|upsample)": (
        f"{_IMAGE}, [i, j], None, text('nearest bilinear bicubic area nearest-exact')",
        f"{_IMAGE}, None, 1.5, text('nearest bilinear bicubic area nearest-exact')",
    ),
    r"F.upsample_\w+": (f"{_IMAGE}, [i, j], None", f"{_IMAGE}, None, 1.5"),
    r"_?upsample_\w+": (
        f"{_IMAGE}, [k] * r, scale_factors=None",
        f"{_IMAGE}, None, scale_factors=[one(0.5, 1.5)] * r",
    ),
    r"grid_sampler?(_\dd)?": f"{_IMAGE}, X(n, *[k] * r, r), mode=text('bilinear nearest bicubic')",
    "affine_grid(_generator)?": ("X(n, 2, 3), [n, c, i, j]", "X(n, 3, 4), [n, c, i, j, k]"),
    r"re\w+_pad\dd": f"{_IMAGE}, [1, 2] * r",
    "im2col|F.unfold": f"{_IMAGE}, {_WINDOWS}, dilation=[1, 1]",
    "col2im|F.fold": "X(n, 4 * c, 9), [4, 4], [2, 2], [1, 1], [0, 0], [1, 1]",
    r"(pixel|channel)_\w*shuffle": "X(n, 12, 4, 6), 2",
    r"(F.)?adaptive_\w+": f"{_IMAGE}, [k] * r",
    r"F.fractional_\w+": f"{_IMAGE}, [2] * r, one([2] * r, None), output_ratio=0.5",
    r"fractional_\w+": f"{_IMAGE}, [2] * r, [2] * r, U(n, c, r)",
    r"F.max_unpool\dd": f"{_IMAGE}, I(4, n, c, *space), [2] * r",
    r"max_unpool\dd": f"{_IMAGE}, I(4, n, c, *space), [12] * r, stride=[1] * r, padding=[0] * r",
    r"\w+_pool(\dd\w*)?": f"{_IMAGE}, {_WINDOWS}, rank=r, norm_type=2.0",
    r"F.dropout\dd": _IMAGE,
    "(native_)?layer_norm|rms_norm": "X(*batch, i, j), [i, j], weight=X(i, j), bias=X(i, j)",
    "native_group_norm": "X(n, c, i), X(c), X(c), n, c, i, one(1, c)",
    "group_norm": f"{_IMAGE}, one(1, c), X(c), X(c)",
    "(native_)?batch_norm|instance_norm": f"{_IMAGE}, {_STATISTICS}",
    "local_response_norm": _IMAGE,
    "_weight_norm": "X(i, j), X(i, 1), 0",
    **_recurrent("lstm", 4, "[X(*, j), X(*, j)]"),
    **_recurrent("gru", 3, "X(*, j)"),
    **_recurrent("rnn_(tanh|relu)", 1, "X(*, j)"),
    # Losses.
    "cross_entropy(_loss)?|nll_loss": (
        "X(n, c, *batch), I(c, n, *batch), weight=one(None, U(c))",
        "X(n, c), U(n, c)",
    ),
    "linear_cross_entropy": "X(n, i), X(c, i), I(c, n), linear_bias=X(c), weight=one(None, U(c))",
    "ctc_loss/": "X(9, 2, c), I((1,), 2, 3), [9, 7], [3, 2], 0",
    "ctc_loss": "X(9, 2, c), I((1,), *one((2, 3), (5,))), I((9, 7), 2), I((3, 2), 2), 0",
    "binary_cross_entropy|gaussian_nll_loss": "U(*s), U(*s), var=U(*s)",
    "multi_margin_loss": "X(n, c), I(c, n), weight=one(None, U(c))",
    "multilabel_margin_loss": "X(n, c), I((1, 0, -1), n, c)",
    "cosine_embedding_loss": "X(n, c), X(n, c), I((1, -1), n)",
    "cdist": "X(*batch, i, k), X(*batch, j, k)",
    "pdist": "X(i, k)",
    # Optimisers.
    "_sgd_step": f"{_STEP}, {_STATE}, 0.1",
    "_nadam_step": f"{_STEP}, {_COUNTS}, {_COUNTS}, {_STATE}, {_STATE}, 0.1",
    "_(adam|rmsprop)_step": f"{_STEP}, {_COUNTS}, {_STATE}, {_STATE}, one([], {_STATE}), 0.1",
    "_adagrad_step": f"{_STEP}, {_COUNTS}, {_STATE}, 0.1",
    r"_\w+_step": f"{_STEP}, {_COUNTS}, {_STATE}, {_STATE}, 0.1",
    r"_scale_all|_clip_to_\w+": f"{_STATE}, 0.5, total_norm=U()",
    "init.dirac_": _IMAGE,
    r"init.(eye|sparse)_": "X(i, j)",
}
