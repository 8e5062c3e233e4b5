// The fused operators that ONNX Runtime's optimiser writes. They are taken apart, and Runnel's own fusion
// joins the parts again.

#include <fmt/format.h>

#include <cmath>

#include "engine/import/onnx/attention.h"
#include "engine/tensor/functions.h"

namespace runnel::onnx_import {
namespace {

Edge with_optional_bias(NodeReader& node, Edge x, int position) {
  return node.has_input(position) ? add_bias(x, node.floats(position)) : x;
}

Converter biased_gelu(Value (*function)(const Value&)) {
  return [=](NodeReader& node) {
    return Edges{map("gelu", {with_optional_bias(node, node.floats(0), 1)},
                     [&](const Values& v) { return function(v[0]); })};
  };
}

/// Over the last dimension, with the gain at input `gain`. A layer norm has its shift in the next input.
Edge norm_of_rows(NodeReader& node, Edge x, int gain, bool is_rms) {
  const float epsilon = node.real("epsilon", 1e-12F);
  const size_t last = resolve_axis(-1, x.rank());
  const Edge y = is_rms ? rms_normalized(x, last, epsilon) : layer_normalized(x, last, epsilon);
  const Edge scaled = apply_gain(y, node.floats(gain));
  return is_rms ? scaled : with_optional_bias(node, scaled, gain + 1);
}

Converter skip_norm(bool is_rms) {
  return [=](NodeReader& node) {
    if (node.wants_output(1) || node.wants_output(2))
      throw InputError("its statistics for training are not supported");
    const Edge sum = sum_of(with_optional_bias(node, node.floats(0), is_rms ? 3 : 4), node.floats(1));
    return Edges{norm_of_rows(node, sum, 2, is_rms), sum, sum, sum};
  };
}

/// Counts from 0, as [1, count].
Edge positions_to(Graph& graph, const Size& count) {
  return tabulate("range", {1, count}, {add_constant(graph, {}, {0}, DataType::Int64)},
                  [](const Indices& at) { return Value::index(at[1]); });
}

Edges embed_and_norm(NodeReader& node) {
  node.has("mask_index_type");
  const Edge words = node.input(0);
  if (words.rank() != 2) throw InputError("its ids must be [batch, positions]");
  const auto look_up = [&](int table, Edge ids) {
    if (node.floats(table).rank() != 2) throw InputError(fmt::format("its input {} must be a matrix", table));
    return take(node.floats(table), ids, 0, "an id of " + node.title());
  };
  Edge sum =
      sum_of(look_up(2, words),
             look_up(3, node.has_input(8) ? node.input(8) : positions_to(node.graph(), words.size(1))));
  if (node.has_input(1) || node.has_input(4)) sum = sum_of(sum, look_up(4, node.input(1)));
  const Edge ones = node.has_input(7) ? map("equal", {reshape(node.input(7), words.shape())},
                                            [](const Values& v) { return equal(v[0], 1); })
                                      : expand(add_constant(node.graph(), {}, {0}), words.shape());
  return {norm_of_rows(node, sum, 5, false),
          cast(reshape(reduce(ones, {1}, operators::Reduction::Sum), {words.size(0)}), DataType::Int32), sum};
}

/// What a mask adds to the scores. It has the number of keys of each sequence, or a 0 for each key that is
/// hidden.
Edge padding_bias(Edge mask, const Shape& scores, float hidden) {
  const Size &batch = scores[0], &queries = scores[2], &keys = scores[3];
  if (mask.shape() == Shape{batch}) {
    const auto hide = [&](const Values& v) { return select(less(v[1], v[0]), 0, hidden); };
    return map("mask", {reshape(mask, {batch, 1, 1, 1}), positions_to(*mask.graph, keys)}, hide,
               DataType::Float32);
  }
  if (mask.shape() != Shape{batch, keys} && mask.shape() != Shape{batch, queries, keys})
    throw InputError(fmt::format("a mask of shape {} is not supported", shape_text(mask.shape())));
  const auto hide = [&](const Values& v) { return select(less(0, v[0]), 0, hidden); };
  return map("mask", {reshape(mask, {batch, 1, mask.rank() == 3 ? queries : Size(1), keys})}, hide,
             DataType::Float32);
}

/// `q`, `k` and `v` are by head. The mask is input `mask`, and input 5 is added to the scores.
Edge attend(NodeReader& node, Edge q, Edge k, Edge v, int mask, const Size& past) {
  const float given = node.real("scale", 0);
  const float scale = given != 0 ? given : 1 / std::sqrt(static_cast<float>(q.size(3)));
  const float hidden = node.real("mask_filter_value", -10000);
  Edge scores = map("bias", {grouped_product(q, k, true)}, [&](const Values& s) { return s[0] * scale; });
  if (node.has_input(mask)) scores = add_bias(scores, padding_bias(node.input(mask), scores.shape(), hidden));
  scores = with_optional_bias(node, scores, 5);
  if (node.flag("unidirectional") && q.size(2) != 1)
    scores = add_bias(scores, causal_mask(node.graph(), q.size(2), k.size(2), past));
  return with_rank_of(
      grouped_product(add_node("softmax", operators::softmax(scores.shape(), {3}), {scores}), v, false),
      node.input(0));
}

Edges projected_attention(NodeReader& node) {
  if (node.has_input(4) || node.flag("do_rotary") || node.flag("past_present_share_buffer"))
    throw InputError("a past and a rotation are not supported");
  const Edge x = node.floats(0), weights = node.floats(1);
  const int64_t width = weights.rank() == 2 ? weights.size(1) : Size(0);
  const Shape sizes = node.integers("qkv_hidden_sizes", Shape(3, width / 3));
  const auto is_part = [&](int64_t size) { return size > 0 && size < width; };
  if (x.rank() != 3 || sizes.size() != 3 || !std::ranges::all_of(sizes, is_part) ||
      sizes[0] + sizes[1] + sizes[2] != width)
    throw InputError(fmt::format("weights of shape {} do not fit an input of shape {}",
                                 shape_text(weights.shape()), shape_text(x.shape())));
  Edges parts;
  for (int64_t start = 0; const int64_t size : sizes) {
    Edge part = matmul(x, slice(weights, 1, start, size));
    if (node.has_input(2)) part = add_bias(part, slice(reshape(node.floats(2), {width}), 0, start, size));
    parts.push_back(by_head(part, node.integer("num_heads", 0)));
    start += size;
  }
  return {attend(node, parts[0], parts[1], parts[2], 3, 0)};
}

Edges multi_head_attention(NodeReader& node) {
  Edges parts{node.floats(0), node.floats(1), node.floats(2)};
  if (parts[0].rank() != 3) throw InputError("its queries must be [batch, positions, features]");
  for (int64_t start = 0; Edge & part : parts) {
    if (node.has_input(3)) {
      const Edge bias = node.floats(3);
      if (part.rank() != 3 || bias.rank() != 1 || start + part.size(2) > bias.size(0))
        throw InputError("its bias does not fit");
      part = add_bias(part, slice(bias, 0, start, part.size(2)));
      start += part.size(2);
    }
    part = by_head(part, node.integer("num_heads", 0));
  }
  const Size fresh = parts[1].size(2);
  if (node.has_input(6) || node.has_input(7))
    parts = {parts[0], concat({node.floats(6), parts[1]}, 2), concat({node.floats(7), parts[2]}, 2)};
  return {attend(node, parts[0], parts[1], parts[2], 4, parts[1].size(2) - fresh), parts[1], parts[2]};
}

/// ONNX Runtime takes the rows of a cache to follow each other at the `width` that it needs, however wide
/// they are.
Edge cache_of_width(Edge cache, const Size& width) {
  if (cache.rank() != 2 || width < 1 || cache.size(1) <= width) return cache;
  return reshape(slice(reshape(cache, {cache.elements()}), 0, 0, cache.size(0) * width),
                 {cache.size(0), width});
}

// A single position is that of the first token.
Edges rotary_with_positions(NodeReader& node) {
  if (node.real("scale", 1) != 1 || node.flag("is_packed_batching"))
    throw InputError("a scale and packed batches are not supported");
  const Edge given = node.floats(0), cosines = node.floats(2);
  if (given.rank() < 3 || cosines.rank() != 2 || cosines.elements() == 0)
    throw InputError("its input and its cache do not fit");
  const int64_t heads = node.integer("num_heads", 0);
  const Edge x = by_head(given, heads != 0 ? Size(heads) : given.shape().back() / (2 * cosines.size(1)));
  Edge positions = node.input(1);
  if (positions.rank() < 2)
    positions = sum_of(reshape(positions, {1, 1}), positions_to(node.graph(), x.size(2)));
  const int64_t asked = node.integer("rotary_embedding_dim", 0);
  const Size rotated = asked == 0 ? x.size(3) : Size(asked);
  const Edges caches{cache_of_width(cosines, rotated / 2), cache_of_width(node.floats(3), rotated / 2)};
  return {with_rank_of(rotate(node, x, rotated, node.flag("interleaved"), caches, positions), given)};
}

}  // namespace

ConverterTable fused_converters() {
  return {{"com.microsoft.Attention", projected_attention},
          {"com.microsoft.BiasGelu", biased_gelu(gelu)},
          {"com.microsoft.EmbedLayerNormalization", embed_and_norm},
          {"com.microsoft.FastGelu", biased_gelu(gelu_by_tanh)},
          {"com.microsoft.GroupQueryAttention", convert_grouped_attention},
          {"com.microsoft.MultiHeadAttention", multi_head_attention},
          {"com.microsoft.RotaryEmbedding", rotary_with_positions},
          {"com.microsoft.SkipLayerNormalization", skip_norm(false)},
          {"com.microsoft.SkipSimplifiedLayerNormalization", skip_norm(true)}};
}

}  // namespace runnel::onnx_import
