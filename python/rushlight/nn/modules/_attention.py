"""Multi-head attention."""

from rushlight import _C, empty
from rushlight._C import Tensor
from rushlight.nn import functional as F
from rushlight.nn import init
from rushlight.nn.functional._attention import _attend_in_heads, _project
from rushlight.nn.modules.linear import NonDynamicallyQuantizableLinear
from rushlight.nn.modules.module import Module
from rushlight.nn.parameter import Parameter
from rushlight.types import Device


class MultiheadAttention(Module):
    """Projects queries, keys and values, attends in each head, and projects the joined results."""

    __module__ = "rushlight.nn.modules.activation"  # Where pickles look for it.

    # Either the first weight or the next three are None.
    in_proj_weight: Tensor
    q_proj_weight: Tensor
    k_proj_weight: Tensor
    v_proj_weight: Tensor
    in_proj_bias: Tensor | None
    bias_k: Tensor | None
    bias_v: Tensor | None

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        dropout: float = 0.0,
        bias: bool = True,
        add_bias_kv: bool = False,
        add_zero_attn: bool = False,
        kdim: int | None = None,
        vdim: int | None = None,
        batch_first: bool = False,
        device: Device = None,
        dtype: _C.dtype | None = None,
    ) -> None:
        if min(embed_dim, num_heads) <= 0:
            raise ValueError(
                f"embed_dim is {embed_dim} and num_heads {num_heads}; expected positive numbers"
            )
        if embed_dim % num_heads != 0:
            raise AssertionError(f"embed_dim is {embed_dim}; expected a multiple of {num_heads}")
        super().__init__()
        self.embed_dim = embed_dim
        self.kdim = embed_dim if kdim is None else kdim
        self.vdim = embed_dim if vdim is None else vdim
        self.num_heads = num_heads
        self.head_dim = embed_dim // num_heads
        self.dropout = dropout
        self.add_zero_attn = add_zero_attn
        self.batch_first = batch_first
        self._qkv_same_embed_dim = packed = self.kdim == self.vdim == embed_dim

        for name, exists, shape in [
            ("in_proj_weight", packed, (3 * embed_dim, embed_dim)),
            ("q_proj_weight", not packed, (embed_dim, embed_dim)),
            ("k_proj_weight", not packed, (embed_dim, self.kdim)),
            ("v_proj_weight", not packed, (embed_dim, self.vdim)),
            ("in_proj_bias", bias, (3 * embed_dim,)),
            ("bias_k", add_bias_kv, (1, 1, embed_dim)),
            ("bias_v", add_bias_kv, (1, 1, embed_dim)),
        ]:
            self.register_parameter(
                name, Parameter(empty(shape, device=device, dtype=dtype)) if exists else None
            )
        self.out_proj = NonDynamicallyQuantizableLinear(embed_dim, embed_dim, bias, device, dtype)
        self._reset_parameters()

    def _reset_parameters(self) -> None:
        weights = self.in_proj_weight, self.q_proj_weight, self.k_proj_weight, self.v_proj_weight
        for initialize, parameters in [
            (init.xavier_uniform_, weights),
            (init.zeros_, (self.in_proj_bias, self.out_proj.bias)),
            (init.xavier_normal_, (self.bias_k, self.bias_v)),
        ]:
            for parameter in parameters:
                if parameter is not None:
                    initialize(parameter)

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        key_padding_mask: Tensor | None = None,
        need_weights: bool = True,
        attn_mask: Tensor | None = None,
        average_attn_weights: bool = True,
        is_causal: bool = False,
    ) -> tuple[Tensor, Tensor | None]:
        """The result, and the weights if they are needed. Without them, attention is fused.

        A bool mask is true where a key is hidden. `is_causal` promises that `attn_mask` is causal.
        """
        weight = (
            self.in_proj_weight
            if self._qkv_same_embed_dim
            else (self.q_proj_weight, self.k_proj_weight, self.v_proj_weight)
        )
        out, weights = _attend_in_heads(
            _project((query, key, value), self.embed_dim, weight, self.in_proj_bias),
            self.num_heads,
            batch_first=self.batch_first,
            bias_k=self.bias_k,
            bias_v=self.bias_v,
            add_zero_attn=self.add_zero_attn,
            dropout_p=self.dropout if self.training else 0.0,
            key_padding_mask=key_padding_mask,
            attn_mask=attn_mask,
            is_causal=is_causal,
            need_weights=need_weights,
            average_attn_weights=average_attn_weights,
        )
        return F.linear(out, self.out_proj.weight, self.out_proj.bias), weights

    def merge_masks(
        self, attn_mask: Tensor | None, key_padding_mask: Tensor | None, query: Tensor
    ) -> tuple[Tensor | None, int | None]:
        """One mask for self-attention with the batch first, and its kind.

        That is 1 for `key_padding_mask` alone, and 2 for [batch, heads, length, length].
        """
        if attn_mask is None:
            return key_padding_mask, None if key_padding_mask is None else 1
        batch, length, _ = query.shape
        merged = attn_mask.reshape(batch if attn_mask.dim() == 3 else 1, -1, length, length)
        if key_padding_mask is not None:
            merged = merged + key_padding_mask.reshape(batch, 1, 1, length)
        return merged.expand(batch, self.num_heads, length, length), 2
