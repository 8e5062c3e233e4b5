"""Attention. PyTorch has already chosen one of its kernels for it, and each takes its own arguments."""

import math
from typing import Any

import torch

from .builder import Builder, Value, plain
from .layers import number
from .reductions import shares_or_zeros
from .table import fixed, require, row

# Such a mask has a row for each text, and the others one for each query.
PADDING_MASK = 1


def attend(g: Builder, q: Value, k: Value, v: Value, **how: Any) -> list[Value | None]:
    """It is spelt out, since ONNX's operator knows a query without keys by its mask, not by its scores."""
    mask, scale, depth = how["mask"], how["scale"], q.size(3)
    require(not isinstance(how["dropout"], Value) and how["dropout"] == 0, "it drops at random")
    require(q.rank == k.rank == v.rank == 4, "its tensors do not have four dimensions")
    require(mask is None or mask.dtype.is_floating_point, "its mask is not one to add")
    require(plain(k.traced.shape[1]) == plain(v.traced.shape[1]), "its keys and values differ in their heads")
    shares_keys = plain(q.traced.shape[1]) != plain(k.traced.shape[1])
    if scale is None:
        scale = 1 / depth.to(torch.float32).op("Sqrt") if isinstance(depth, Value) else depth**-0.5

    def grouped(x: Value) -> Value:
        """The heads that share their keys get a dimension of their own. PyTorch keeps scores in float32."""
        if not shares_keys:
            return x.widened()
        batch, heads, *rest = [1] * (4 - x.rank) + x.shape
        groups = 1 if fixed(heads) == 1 else fixed(k.size(1))
        return x.widened().reshape([batch, groups, heads // groups, *rest])

    turned_keys = grouped(k).permute([0, 1, 2, 4, 3] if shares_keys else [0, 1, 3, 2])
    scores = grouped(q).op("MatMul", turned_keys) * scale
    if mask is not None:
        scores = scores + grouped(mask)
    if how["is_causal"]:
        everywhere = g.cast(True, torch.bool).expand([q.size(2), k.size(2)])
        scores = everywhere.op("Trilu", upper=0).choose(scores, -math.inf)
    y = shares_or_zeros(scores, -1).op("MatMul", grouped(v))
    # The other results serve the gradients.
    return [y.reshape([*q.shape[:3], v.size(3)]), *[None] * (len(g.result) - 1)]


@row("_scaled_dot_product_flash_attention_for_cpu")
def on_a_cpu(g: Builder, q: Value, k: Value, v: Value, *how: Any) -> Any:
    dropout, is_causal, mask, scale = how
    return attend(g, q, k, v, mask=mask, dropout=dropout, is_causal=is_causal, scale=scale)


@row("_scaled_dot_product_flash_attention")
def flash(g: Builder, q: Value, k: Value, v: Value, *how: Any) -> Any:
    dropout, is_causal, _, scale = how
    is_square = plain(q.traced.shape[2]) == plain(k.traced.shape[2])
    require(is_square or not is_causal, "its causal mask ends at the last key")
    return attend(g, q, k, v, mask=None, dropout=dropout, is_causal=is_causal, scale=scale)


@row("_scaled_dot_product_efficient_attention _scaled_dot_product_cudnn_attention")
def with_a_bias(g: Builder, q: Value, k: Value, v: Value, *how: Any) -> Any:
    mask, _, dropout, is_causal, *_, scale = how
    return attend(g, q, k, v, mask=mask, dropout=dropout, is_causal=is_causal, scale=scale)


def self_attention(x: Value, heads: int, depth: int, hidden: Value | None) -> Value:
    """`x` has each token's queries, keys and values. A query that sees no key gives NaN here."""
    by_head = x.op("Reshape", [0, 0, 3, heads, depth]).permute([2, 0, 3, 1, 4])
    q, k, v = (by_head.op("Gather", x.builder.cast(at, torch.int64)) for at in range(3))
    scores = q.op("MatMul", k.permute([0, 1, 3, 2])) * depth**-0.5
    scores = scores if hidden is None else hidden.choose(-math.inf, scores)
    mixed = scores.op("Softmax").op("MatMul", v)
    return mixed.permute([0, 2, 1, 3]).op("Reshape", [0, 0, heads * depth])


@row("_transformer_encoder_layer_fwd")
def encoder_layer(g: Builder, x: Value, width: int, heads: int, *rest: Any) -> Value:
    """In inference, a whole `nn.TransformerEncoderLayer` is this one operator."""
    into_heads, out_of_heads, (uses_gelu, norms_first, epsilon) = rest[0:2], rest[2:4], rest[4:7]
    first_norm, second_norm, widening, narrowing = rest[7:9], rest[9:11], rest[11:13], rest[13:15]
    mask, mask_type = rest[15:]
    require(x.dtype == torch.float32 and x.rank == 3, "it is compiled only for batches in float32")
    hidden = None if mask is None else mask.to(torch.bool)
    if hidden is not None and mask_type == PADDING_MASK:
        hidden = hidden.op("Unsqueeze", [1, 2])

    def linear(y: Value, weights: Value, bias: Value) -> Value:
        return y.op("MatMul", weights.permute([1, 0])) + bias

    def attention(y: Value) -> Value:
        mixed = self_attention(linear(y, *into_heads), heads, fixed(width) // heads, hidden)
        return linear(mixed, *out_of_heads)

    def feed_forward(y: Value) -> Value:
        return linear(linear(y, *widening).op("Gelu" if uses_gelu else "Relu"), *narrowing)

    for block, norm in ((attention, first_norm), (feed_forward, second_norm)):
        if norms_first:
            x = x + block(x.op("LayerNormalization", *norm, epsilon=number(epsilon)))
        else:
            x = (x + block(x)).op("LayerNormalization", *norm, epsilon=number(epsilon))
    return x
