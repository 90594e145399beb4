"""Attention in 12 heads of 64, as GPT-2 and BERT have them."""

from collections.abc import Callable
from typing import Any

from bench.row import Array, Row, real

HEADS, HEAD_SIZE = 12, 64


def packed(batch: int, length: int) -> list[Array]:
    return [real(batch, length, 3, HEADS, HEAD_SIZE)]


def training(dtype: str, **options: Any) -> Callable[..., Callable[[], Any]]:
    def work(torch: Any, projected: Any) -> Callable[[], Any]:
        heads = projected.to(getattr(torch, dtype)).permute(2, 0, 3, 1, 4)
        inputs = [each.requires_grad_() for each in heads.unbind()]
        attend = torch.nn.functional.scaled_dot_product_attention
        return lambda: torch.autograd.grad(attend(*inputs, **options), inputs, heads[0])[1].float()

    return work


def decoding(torch: Any, projected: Any) -> Callable[[], Any]:
    queries, keys, values = projected.permute(2, 0, 3, 1, 4).contiguous().unbind()
    last = queries[:, :, -1:]
    return lambda: torch.nn.functional.scaled_dot_product_attention(last, keys, values)


ROWS = [
    Row(
        "causal attention on 8 sequences, with gradients",
        lambda n: packed(8, n),
        training("float32", is_causal=True),
        (128,),
        (512, 999),
        (1, 1, 1),
    ),
    Row(
        "bfloat16 attention on 8 sequences, with gradients",
        lambda n: packed(8, n),
        training("bfloat16"),
        (128,),
        (512,),
        (1, 1, None),
        tolerance=2e-2,
    ),
    Row(
        "attention of one token to a cache",
        lambda n: packed(1, n),
        decoding,
        (1000,),
        (16, 1000),
        (1, 1, 1),
    ),
]
