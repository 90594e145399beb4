"""Attention, and its multi-head form with projections."""

import math

from rushlight import _C, cat, zeros_like
from rushlight._C import Tensor
from rushlight._C._nn import scaled_dot_product_attention
from rushlight.nn.functional._dropout import dropout
from rushlight.nn.functional._linear import linear

__all__ = ["multi_head_attention_forward", "scaled_dot_product_attention"]

_Tensors = tuple[Tensor, ...]


def _require(holds: bool, name: str, tensor: Tensor, expected: object) -> None:
    if not holds:
        raise AssertionError(f"{name} has shape {tuple(tensor.shape)}; expected {expected}")


def _additive(mask: Tensor | None, name: str, dtype: _C.dtype) -> Tensor | None:
    """A layer's mask as numbers to add to the scores. A bool one is true where a key is hidden."""
    if mask is None or mask.is_floating_point():
        return mask
    if mask.dtype != _C.bool:
        raise AssertionError(f"{name} has dtype {mask.dtype}; expected bool or a floating one")
    return zeros_like(mask, dtype=dtype).masked_fill_(mask, -math.inf)


def _project(
    inputs: _Tensors, width: int, weight: Tensor | _Tensors, bias: Tensor | None
) -> _Tensors:
    """Queries, keys and values. A packed weight takes one product for inputs that are the same."""
    query, key, value = inputs
    _require(query.dim() in (2, 3), "query", query, "2 dimensions, or 3 for a batch")
    _require(query.shape[-1] == width, "query", query, f"{width} features")
    _require(key.dim() == query.dim(), "key", key, f"{query.dim()} dimensions, as query has")
    _require(value.shape[:-1] == key.shape[:-1], "value", value, "that of key, features aside")
    if isinstance(weight, Tensor) and key is value:
        if query is key:
            return tuple(linear(query, weight, bias).chunk(3, -1))
        weights = weight.split([width, 2 * width])
        biases = (None, None) if bias is None else bias.split([width, 2 * width])
        keys_and_values = linear(key, weights[1], biases[1]).chunk(2, -1)
        return linear(query, weights[0], biases[0]), *keys_and_values
    separate = weight.chunk(3) if isinstance(weight, Tensor) else weight
    return tuple(map(linear, inputs, separate, [None] * 3 if bias is None else bias.chunk(3)))


def _merged_mask(
    attn_mask: Tensor | None, padding: Tensor | None, query: Tensor, keys: int, batched: bool
) -> Tensor | None:
    """One that broadcasts to [batch, heads, queries, keys]."""
    batch, heads, queries, _ = query.shape
    mask = _additive(attn_mask, "attn_mask", query.dtype)
    if mask is not None:
        _require(mask.dim() in (2, 3), "attn_mask", mask, "2 or 3 dimensions")
        if mask.shape != (expected := (batch * heads, queries, keys)[-mask.dim() :]):
            raise RuntimeError(f"attn_mask has shape {tuple(mask.shape)}; expected {expected}")
        mask = mask.unflatten(0, (batch, heads)) if mask.dim() == 3 else mask
    padding = _additive(padding, "key_padding_mask", query.dtype)
    if padding is None:
        return mask
    expected = (batch, keys) if batched else (keys,)
    _require(padding.shape == expected, "key_padding_mask", padding, expected)
    padding = padding.reshape(batch, 1, 1, keys)
    return padding if mask is None else mask + padding


def _static_heads(name: str, given: Tensor, query: Tensor) -> Tensor:
    batch, heads, _, size = query.shape
    _require(given.shape[::2] == (batch * heads, size), name, given, (batch * heads, "any", size))
    return given.unflatten(0, (batch, heads))


def _with_row(heads: Tensor, row: Tensor | None) -> Tensor:
    """Appends a key or value that all members of the batch share, or else zeros."""
    batch, count, _, size = heads.shape
    last = heads.new_zeros(()) if row is None else row.reshape(count, 1, size).to(heads.dtype)
    return cat([heads, last.expand(batch, count, 1, size)], 2)


def _attend_in_heads(
    projected: _Tensors,
    heads: int,
    *,
    batch_first: bool,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    key_padding_mask: Tensor | None,
    attn_mask: Tensor | None,
    is_causal: bool,
    need_weights: bool,
    average_attn_weights: bool,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
) -> tuple[Tensor, Tensor | None]:
    """All that lies between the projections. The result is laid out as the queries are."""
    if is_causal and attn_mask is None:
        raise RuntimeError(
            "is_causal only describes attn_mask, which is None; "
            "Transformer.generate_square_subsequent_mask makes one"
        )
    batched = projected[0].dim() == 3
    sequence_first = batched and not batch_first
    split = ((x if batched else x[None]).unflatten(-1, (heads, -1)) for x in projected)
    query, key, value = (x.permute((1, 2, 0, 3) if sequence_first else (0, 2, 1, 3)) for x in split)
    if key.shape[0] != query.shape[0]:
        raise RuntimeError(f"key has a batch of {key.shape[0]}; expected {query.shape[0]}")
    key = key if static_k is None else _static_heads("static_k", static_k, query)
    value = value if static_v is None else _static_heads("static_v", static_v, query)

    mask = _merged_mask(attn_mask, key_padding_mask, query, key.shape[2], batched)
    extra_rows = [(bias_k, bias_v)] * (bias_k is not None) + [(None, None)] * bool(add_zero_attn)
    for key_row, value_row in extra_rows:
        key, value = _with_row(key, key_row), _with_row(value, value_row)
        mask = None if mask is None else cat([mask, mask.new_zeros(*mask.shape[:-1], 1)], -1)

    weights = None
    if need_weights:
        scores = (query * max(query.shape[-1], 1) ** -0.5) @ key.mT
        scores = scores if mask is None else scores + mask.to(scores.dtype)
        weights = dropout(scores.softmax(-1), dropout_p)
        out = weights @ value
        weights = weights.mean(1) if average_attn_weights else weights
        weights = weights if batched else weights[0]
    elif is_causal and key_padding_mask is None and not extra_rows:
        out = scaled_dot_product_attention(query, key, value, None, dropout_p, True)
    else:
        out = scaled_dot_product_attention(query, key, value, mask, dropout_p)
    out = out.permute((2, 0, 1, 3) if sequence_first else (0, 2, 1, 3))
    return out.reshape(projected[0].shape), weights


def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """`nn.MultiheadAttention` as a function, for inputs of [length, batch, features].

    `static_k` and `static_v`, of [batch * heads, length, head size], replace the projected ones.
    """
    if num_heads < 1 or embed_dim_to_check % num_heads != 0:
        raise AssertionError(f"{num_heads} heads do not divide {embed_dim_to_check} features")
    if (bias_k is None) != (bias_v is None):
        raise AssertionError("got one of bias_k and bias_v; expected both or neither")
    if bias_k is not None and (static_k is not None or static_v is not None):
        raise AssertionError("got bias_k and bias_v, which static_k and static_v do not take")
    separate = tuple(w for w in (q_proj_weight, k_proj_weight, v_proj_weight) if w is not None)
    weight = separate if use_separate_proj_weight else in_proj_weight
    if weight is None or (use_separate_proj_weight and len(separate) < 3):
        raise AssertionError(
            "a weight is None; expected in_proj_weight, or with use_separate_proj_weight "
            "q_proj_weight, k_proj_weight and v_proj_weight"
        )
    out, weights = _attend_in_heads(
        _project((query, key, value), embed_dim_to_check, weight, in_proj_bias),
        num_heads,
        batch_first=False,
        bias_k=bias_k,
        bias_v=bias_v,
        add_zero_attn=add_zero_attn,
        dropout_p=dropout_p if training else 0.0,
        key_padding_mask=key_padding_mask,
        attn_mask=attn_mask,
        is_causal=is_causal,
        need_weights=need_weights,
        average_attn_weights=average_attn_weights,
        static_k=static_k,
        static_v=static_v,
    )
    return linear(out, out_proj_weight, out_proj_bias), weights
