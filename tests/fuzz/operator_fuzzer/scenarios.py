"""What the schema does not describe: expressions, with a recipe for their holes."""

_KEYS = (
    "one(1, -1, slice(1, None, 2), None, Ellipsis, True, I(2, k), B(i), [0, 1], I(2))",
    "(one(0, slice(0, 2, 1), I(2, k), B(i)), one(1, None, slice(None), I(2, k), Ellipsis))",
    "(I(2, k, 1), slice(1, 5, 1), I(2, n))",
    "B(i, j)",
)
_DTYPE = "code(*DTYPES)"
_DATA = "one(1, 0.5, [1, 2], [[1.0, 2.0], [3, 4]], [X(i), X(i)], X(*s), [[], []], (True,))"
_BINARY = "add sub mul truediv floordiv mod pow and_ or_ xor lshift rshift matmul eq lt contains"
_IN_PLACE = "iadd isub imul itruediv ifloordiv imod ipow iand ior ixor ilshift irshift"
_READERS = (
    "repr str len bool int float complex op.index op.invert op.neg reversed hash copy.copy "
    "copy.deepcopy np.asarray torch.from_dlpack torch.asarray torch.Tensor.tolist "
    "torch.Tensor.item torch.Tensor.numpy torch.Tensor.dim_order torch.Tensor.pin_memory "
    "torch.Tensor.data_ptr torch.Tensor.is_coalesced torch.Tensor._nnz torch.Tensor.sparse_dim "
    "torch.nn.Parameter"
)
_METHODS = (
    "bfloat16 byte cdouble cfloat char double half long short dense_dim get_device is_pinned "
    "is_shared retain_grad"
)
_DERIVATIVES = {"jacobian hessian": "", "vjp jvp vhp hvp": ", {1}"}
_OPTIMIZERS = "SGD Adam AdamW NAdam RAdam Adamax RMSprop Adagrad Adadelta ASGD Rprop Adafactor"
# Each reads a view or a saved tensor after the tensor {0} has changed beneath it.
_CHANGES = {
    "{0}.resize_({1})": "[k, n]",
    "{0}.untyped_storage().resize_({1})": "1000",
    "{0}.set_({1})": "W(k)",
    "{0}.set_({0}.untyped_storage(), {1}, {2}, {3})": "1, [k, n], [n, 1]",
    "{0}.as_strided_({1}, {2}, {3})": "[2], [1], 0",
    "setattr({0}, 'data', {1})": "W(k)",
    "torch.add({1}, 1, out={0})": "X(k)",
}

SCENARIOS = {
    "{0}[{1}]": tuple(f"one(X, X, X, S)(i, j, c), {key}" for key in _KEYS),
    "op.setitem({0}, {1}, {2})": tuple(f"W(i, j, c), {key}, one(1, X(), X(1))" for key in _KEYS),
    "{0}({1}, {2})": (
        f"code(*['op.' + name for name in {_BINARY.split()}]), X(i, i), one(2, X(i))",
        f"code(*['op.' + name for name in {_IN_PLACE.split()}]), W(i), one(2, X(i))",
    ),
    **{f"{reader}({{0}})": "one(X(*s), X(), I(2), S(i, j))" for reader in _READERS.split()},
    **{f"{{0}}.{method}()": "one(X(*s), X(), S(i, j))" for method in _METHODS.split()},
    "{0}.detach_()": "W(*s)",
    "{0}.share_memory_()": "W(*s)",
    "torch.from_dlpack(torch.to_dlpack({0}))": "X(*s)",
    "next(iter({0}))": "X(*s)",
    "format({0}, {1})": "X(), text('.2f d')",
    "pickle.loads(pickle.dumps({0}))": "one(X, S)(i, j)",
    "({0}.size({1}), {0}.stride({1}))": "X(*s), 0",
    "{0}.is_contiguous(memory_format={1})": "X(n, c, i, j), code('torch.channels_last', 'None')",
    "{0}.type({1})": f"X(*s), {_DTYPE}",
    "{0}.apply_(lambda x: {1})": "W(*s), 1",
    "{0}.map_({1}, lambda x, y: {2})": "W(i, j), X(j), 1",
    "{0}.map2_({1}, {2}, lambda x, y, z: {3})": "W(i, j), X(j), X(i, 1), 1",
    # Creation.
    "torch.tensor({0}, dtype={1}, device=device)": f"{_DATA}, one(None, {_DTYPE})",
    "torch.as_tensor({0}, {1}, device)": f"{_DATA}, one(None, {_DTYPE})",
    "torch.asarray({0}, dtype={1}, copy={2})": f"{_DATA}, one(None, {_DTYPE}), one(None, True)",
    "{0}.new({1})": f"X(*s), {_DATA}",
    "{0}.new_tensor({1})": f"X(*s), {_DATA}",
    "torch.Tensor({0}, {1})": "i, j",
    "torch.LongTensor({0})": _DATA,
    "torch.frombuffer(bytearray(64), dtype={0}, count={1}, offset={2}).clone()": f"{_DTYPE}, 2, 16",
    "torch.from_numpy(np.broadcast_to(np.ones(1), {0}))": "[i, j]",
    "torch.Size({0}).numel()": "[i, j]",
    "torch.Size([2, 3]) * {0}": "2",
    "torch.broadcast_shapes({0}, {1})": "[i, 1], [j]",
    "torch.result_type({0}, {1})": "X(*s), one(1, X())",
    "torch.device({0}, {1})": "text('cpu cuda meta'), 0",
    # Storages, and tensors that change beneath others.
    "torch.UntypedStorage({0}, device=device).fill_({1})": "n, 1",
    "{0}.untyped_storage()[{1}]": "X(*s), one(1, slice(1, 3, 1))",
    "op.setitem({0}.storage(), {1}, {2})": "W(*s), one(1, slice(1, 3, 1)), 1",
    "{0}.untyped_storage().copy_({1}.untyped_storage())": "W(*s), X(*s)",
    "{0}.set_({1}.untyped_storage(), {2}, {3}, {4}).clone()": "W(i), W(j, k), 1, [k, 2], [1, k]",
    "{0}.set_({1}.untyped_storage()[{2}]).clone()": "W(i), W(j, k), slice(8, 16, 1)",
    **{
        f"(view := {{0}}[1:], {change}, view.clone(), view.zero_(), {{0}}.clone())": (
            f"W(i, j), {rest}"
        )
        for change, rest in _CHANGES.items()
    },
    **{
        f"(saved := {{0}}[1:] * {{0}}[0], torch.no_grad()(lambda: {change})(), {{0}} * 2)": (
            f"W(i, j), {rest}"
        )
        for change, rest in _CHANGES.items()
    },
    **{
        f"(parts := torch.sparse_coo_tensor([[0, 1]], {{0}}, [3]), {change}, parts.to_dense())": (
            f"W(2), {rest}"
        )
        for change, rest in _CHANGES.items()
    },
    **{
        f"(view := {{0}}[1:], {change}, {{0}}.requires_grad_(), view.sum().backward())": (
            f"W(i, j), {rest}"
        )
        for change, rest in _CHANGES.items()
    },
    **{
        f"(view := {{0}}[1:], {change}, view.mul_(view.clone().requires_grad_()), "
        "{0}.clone().sum().backward())": f"W(i, j), {rest}"
        for change, rest in _CHANGES.items()
    },
    "({0}._values().resize_({1}), {0}.to_dense(), {0} + {0})": "S(i, j, layouts='coo'), [k]",
    "({0}._indices().resize_({1}), {0}.to_dense(), {0} + {0})": "S(i, j, layouts='coo'), [2, k]",
    # Gradients given by hand.
    "(setattr({0}.requires_grad_(), 'grad', {1}), ({0} * 2).sum().backward())": "W(*s), W(*s)",
    "({0}.requires_grad_() * 2).backward({1})": "W(*s), X(*s)",
    "({0}.requires_grad_().register_hook(lambda _: {1}), {0}.sum().backward())": "W(*s), X(*s)",
    "((y := {0}.requires_grad_().softmax(0)).register_hook(lambda _: {1}), y.sum().backward())": (
        "W(*s), X(*s)"
    ),
    "({0}.requires_grad_().sum().backward(), setattr({0}, 'data', {1}), {0}.sum().backward())": (
        "W(*s), W(*s)"
    ),
    **{
        f"(setattr({{0}}, 'grad', {{1}}), (o := torch.optim.{name}([{{0}}], {{2}})).step(), "
        f"setattr({{0}}, 'data', {{3}}), o.step())": "W(*s), W(*s), 0.1, W(*s)"
        for name in _OPTIMIZERS.split()
    },
    # Generators.
    "(state := (g := torch.Generator(device)).get_state(), op.setitem(state, {0}, {1}), "
    "torch.rand({2}, device=device, generator=g.set_state(state)))": "slice(8, 24, 1), 255, n",
    "torch.Generator(device).set_state(torch.Generator(device).get_state().to({0}).resize_({1}))": (
        "X(dtype='uint8', device='cpu'), code('len(torch.get_rng_state())', '0', '99', '(2, 12)')"
    ),
    "torch.randn({0}, device=device, generator=torch.Generator(device).set_offset({1}))": "n, 4",
    "torch.randperm(5, device=device, generator=torch.Generator(device).manual_seed({0}))": "1",
    # Functions that the package writes in Python.
    "torch.unique({0}, {1}, {2}, {3}, {4})": "X(*s), True, True, one(True, False), one(None, 0)",
    "torch.unique_consecutive({0}, {1}, {2}, {3})": "X(*s), True, True, one(None, 0)",
    "torch.nonzero({0}, as_tuple={1})": "X(*s), one(True, False)",
    "torch.tensordot({0}, {1}, {2})": "X(i, j), X(j, k), one(1, [[1], [0]], I((1,)))",
    "torch.einsum({0}, {1}, {2}, {3}, {4})": "X(i, j), [0, 1], X(j, k), [1, 2], [0, 2]",
    "torch.histogramdd({0}, {1}, range={2})": "X(n, 2), one(i, [i, j]), one(None, [0.0, 1.0] * 2)",
    "torch.svd_lowrank({0}, {1}, 1)": "X(i, j), 2",
    "torch.pca_lowrank({0}, {1}, {2})": "X(i, j), 2, True",
    "torch.lu({0}, {1}, {2})": "D(n, n), True, True",
    "torch._foreach_add_({0}, {1})": "[W(i), W(j)], one(1, [1, 2], [X(i), X(j)])",
    "torch.sparse_coo_tensor({0}, {1}, {2}, device=device, check_invariants={3}).to_dense()": (
        "[[0, 1], [1, 0]], [1.0, 2.0], [i, j], one(True, False)"
    ),
    "torch.sparse_csr_tensor({0}, {1}, {2}, {3}, device=device, check_invariants={4}) @ {5}": (
        "[0, 1, 2], [1, 0], [1.0, 2.0], [2, j], one(True, False), X(j, k, dtype='float32')"
    ),
    "torch.nn.utils.clip_grad_norm_([setattr({0}, 'grad', {1}) or {0}], {2}, {3})": (
        "W(*s), W(*s), 1.0, 2.0"
    ),
    "torch.nn.utils.clip_grad_value_([setattr({0}, 'grad', {1}) or {0}], {2})": "W(*s), W(*s), 1.0",
    "torch.nn.utils.get_total_norm({0}, {1}, {2})": "[X(i), X(j, k)], 2.0, one(True, False)",
    "torch.nn.utils.parameters_to_vector({0})": "[X(i), X(j, k)]",
    "torch.nn.utils.rnn.unpack_sequence(torch.nn.utils.rnn.pack_sequence({0}, {1}))": (
        "[X(3, k), X(2, k)], one(True, False)"
    ),
    "torch.nn.utils.rnn.unpad_sequence({0}, {1}, {2})": (
        "X(2, 2, k), I((2, 1), 2), one(True, False)"
    ),
    **{
        f"torch.autograd.functional.{name}(lambda x: x.sin().sum(), {{0}}{vector})": (
            "X(i), X()" if name == "vjp" else "X(i), X(i)"
        )
        for names, vector in _DERIVATIVES.items()
        for name in names.split()
    },
    "torch.nn.utils.vector_to_parameters({0}, {1})": "X(i + j), [W(i), W(j)]",
    "torch.nn.utils.rnn.pad_sequence({0}, {1}, {2})": "[X(i, k), X(j, k)], one(True, False), 0.0",
    "torch.nn.utils.rnn.pack_padded_sequence({0}, {1}, {2}, {3})": (
        "X(4, 2, k), [4, 2], False, one(True, False)"
    ),
    "torch.nn.utils.rnn.pad_packed_sequence(torch.nn.utils.rnn.PackedSequence({0}, {1}), "
    "total_length={2})": "X(5, k), X(3, dtype='int64', fill=(2, 2, 1), device='cpu'), one(None, 4)",
    "torch.testing.assert_close({0}, {1}, rtol={2}, atol={3})": "X(*s), X(*s), 0.1, 0.1",
}
