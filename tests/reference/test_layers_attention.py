"""Multi-head attention and the transformer's layers, against PyTorch's."""

import math

import pytest
import torch

import rushlight
from layers import check_signature, compare_layer
from mirror import Mirror, to_torch

torch.manual_seed(0)
pytestmark = pytest.mark.filterwarnings("ignore:enable_nested_tensor")


def sequence(*shape):
    return torch.randn(shape, requires_grad=True)


def hidden(*shape):
    """The first key is never hidden."""
    return (torch.rand(shape) < 0.4) & (torch.arange(shape[-1]) > 0)


def causal(length):
    return torch.full((length, length), -math.inf).triu(1)


X, MEMORY = sequence(5, 2, 8), sequence(7, 2, 8)
FIRST, FIRST_MEMORY = sequence(2, 5, 8), sequence(2, 7, 8)


def on_shared_inputs(nn, **options):
    """The layer takes one product for inputs that are one object."""

    layer = nn.MultiheadAttention(8, 2, **options)
    layer.register_forward_pre_hook(share)
    return layer


def share(_, args):
    return args[0], args[-1], args[-1]


ATTENTION = {
    "self": ({}, [X], {}),
    "cross": ({"batch_first": True}, [FIRST, FIRST_MEMORY], {"key_padding_mask": hidden(2, 7)}),
    "causal": ({"bias": False}, [X], {"attn_mask": causal(5), "is_causal": True}),
    "both masks": (
        {"add_bias_kv": True, "add_zero_attn": True},
        [X, MEMORY],
        {"attn_mask": hidden(4, 5, 7), "key_padding_mask": hidden(2, 7)},
    ),
    "unbatched": (
        {"batch_first": True},
        [sequence(5, 8)],
        {"attn_mask": torch.randn(2, 5, 5), "key_padding_mask": torch.randn(5)},
    ),
}


@pytest.mark.parametrize("weights", [None, "mean", "each"])
@pytest.mark.parametrize("case", ATTENTION)
def test_multihead_attention(device, case, weights):
    options, inputs, masks = ATTENTION[case]
    wanted = {"need_weights": weights is not None, "average_attn_weights": weights == "mean"}
    compare_layer(
        lambda nn: on_shared_inputs(nn, **options), *inputs, device=device, **masks, **wanted
    )


@pytest.mark.parametrize(("kdim", "vdim"), [(8, 8), (3, 6)])
def test_three_inputs(device, kdim, vdim):
    def make(nn):
        return nn.MultiheadAttention(8, 4, dropout=0.5, kdim=kdim, vdim=vdim)

    inputs = X, sequence(7, 2, kdim), sequence(7, 2, vdim)
    compare_layer(make, *inputs, device=device, training=False)


def test_function_with_static_keys_and_merged_masks():
    square = torch.randn(8, 8)
    args = X, X, X, 8, 2, None, torch.randn(24), None, None, True, 0.0, square, None
    options = {f"{name}_proj_weight": torch.randn(8, 8) / 3 for name in "qkv"} | {
        "use_separate_proj_weight": True,
        "static_k": torch.randn(4, 3, 4),
        "static_v": torch.randn(4, 3, 4),
    }
    masks = torch.randn(4, 5, 5), torch.randn(2, 5), FIRST
    our_args, our_options, our_masks = Mirror("cpu")((args, options, masks))
    ours = rushlight.nn.functional.multi_head_attention_forward(*our_args, **our_options)
    theirs = torch.nn.functional.multi_head_attention_forward(*args, **options)
    torch.testing.assert_close(to_torch(ours), theirs)
    torch.testing.assert_close(
        to_torch(rushlight.nn.MultiheadAttention(8, 2).merge_masks(*our_masks)),
        torch.nn.MultiheadAttention(8, 2).merge_masks(*masks),
    )


TRANSFORMERS = {
    "encoder layer": (
        lambda nn: nn.TransformerEncoderLayer(8, 2, 12, 0.0, nn.SiLU(), norm_first=True),
        [X, causal(5)],
        {"is_causal": True},
    ),
    "decoder layer": (
        lambda nn: nn.TransformerDecoderLayer(8, 2, 12, 0.0, "gelu", norm_first=True, bias=False),
        [X, MEMORY, causal(5), hidden(5, 7)],
        {},
    ),
    "encoder": (
        lambda nn: nn.TransformerEncoder(nn.TransformerEncoderLayer(8, 2, 12, 0.0), 2),
        [X, hidden(5, 5), hidden(2, 5)],
        {},
    ),
    "whole": (
        lambda nn: nn.Transformer(8, 2, 2, 2, 12, 0.0, batch_first=True),
        [FIRST_MEMORY, FIRST],
        {"tgt_mask": causal(5), "memory_key_padding_mask": hidden(2, 7)},
    ),
}


@pytest.mark.parametrize("case", TRANSFORMERS)
def test_transformer(device, case):
    make, inputs, options = TRANSFORMERS[case]
    compare_layer(make, *inputs, device=device, tolerance=1e-4, **options)


@pytest.mark.parametrize("name", ["MultiheadAttention", "TransformerEncoder", "TransformerDecoder"])
def test_signature(name):
    check_signature(name)


def test_initial_distributions():
    ours, theirs = (
        dict(
            nn.Sequential(
                nn.MultiheadAttention(512, 2, add_bias_kv=True), nn.Transformer(512, 2, 1, 1, 512)
            ).named_parameters()
        )
        for nn in (rushlight.nn, torch.nn)
    )
    for name, parameter in theirs.items():
        assert ours[name].std().item() == pytest.approx(parameter.std().item(), 0.2), name


def attend(library, shape=(3, 2, 8), **options):
    x = library.ones(3, 2, 8)
    made = {name: make(library) for name, make in options.items()}
    return library.nn.MultiheadAttention(8, 2)(library.ones(shape), x, x, **made)


@pytest.mark.parametrize(
    "call",
    [
        lambda lib: lib.nn.MultiheadAttention(8, 3),
        lambda lib: lib.nn.MultiheadAttention(0, 3),
        lambda lib: lib.nn.TransformerEncoderLayer(8, 2, activation="tanh"),
        lambda lib: lib.nn.Transformer(8, 2, 1, 1, 4)(lib.ones(3, 2, 8), lib.ones(3, 1, 8)),
        lambda lib: attend(lib, (3, 2, 6)),
        lambda lib: attend(lib, (3, 4, 8)),
        lambda lib: attend(lib, (1, 3, 2, 8)),
        lambda lib: attend(lib, is_causal=bool),
        lambda lib: attend(lib, attn_mask=lambda lib: lib.ones(2, 3)),
        lambda lib: attend(lib, attn_mask=lambda lib: lib.ones(1, 4, 3, 3)),
        lambda lib: attend(lib, attn_mask=lambda lib: lib.ones(3, 3).int()),
        lambda lib: attend(lib, key_padding_mask=lambda lib: lib.ones(2, 4)),
    ],
)
def test_errors(call):
    with pytest.raises((AssertionError, RuntimeError, ValueError)) as theirs:
        call(torch)
    with pytest.raises(theirs.type):
        call(rushlight)
