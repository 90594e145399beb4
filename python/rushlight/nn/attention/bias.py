"""Causal masks for `scaled_dot_product_attention` that take no memory."""

import enum
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from rushlight._C import Tensor, _nn

__all__ = ["CausalBias", "CausalVariant", "causal_lower_right", "causal_upper_left"]


class CausalVariant(enum.IntEnum):
    """The corner of the scores that the diagonal passes through."""

    UPPER_LEFT = 1
    LOWER_RIGHT = 2


@dataclass
class CausalBias:
    """An `attn_mask` that hides the keys above a diagonal."""

    variant: CausalVariant
    seq_len_q: int
    seq_len_kv: int

    @classmethod
    def __torch_function__(
        cls,
        func: Callable[..., Any],
        types: tuple[type, ...],
        args: tuple[Any, ...] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Any:
        is_attention = func is _nn.scaled_dot_product_attention
        return _attend(*args, **kwargs or {}) if is_attention else NotImplemented


def _attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: CausalBias,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    if is_causal:
        raise ValueError("got both a CausalBias and is_causal=True; expected at most one")
    queries, keys = query.size(-2), key.size(-2)
    if (attn_mask.seq_len_q, attn_mask.seq_len_kv) != (queries, keys):
        raise RuntimeError(f"attn_mask is {attn_mask}; expected the lengths {queries} and {keys}")
    diagonal = keys - queries if attn_mask.variant == CausalVariant.LOWER_RIGHT else 0
    return _nn._attention_below_diagonal(query, key, value, diagonal, dropout_p, scale, enable_gqa)


def causal_upper_left(*size: int) -> CausalBias:
    """For so many queries and keys, of which the first ones belong together: `is_causal=True`."""
    return CausalBias(CausalVariant.UPPER_LEFT, *size)


def causal_lower_right(*size: int) -> CausalBias:
    """For so many queries and keys, of which the last ones belong together, as with a cache."""
    return CausalBias(CausalVariant.LOWER_RIGHT, *size)
