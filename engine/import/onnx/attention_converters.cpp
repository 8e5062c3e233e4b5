#include <fmt/format.h>

#include <cmath>

#include "engine/import/onnx/attention.h"

namespace runnel::onnx_import {

Edge by_head(Edge x, int64_t heads) {
  if (x.rank() == 4 && x.elements() != 0) return x;
  if (x.rank() != 3 || x.elements() == 0 || heads < 1 || x.size(2) % heads != 0) {
    throw InputError(fmt::format("{} heads do not fit shape {}", heads, shape_text(x.shape())));
  }
  return transpose(reshape(x, {x.size(0), x.size(1), heads, x.size(2) / heads}), {0, 2, 1, 3});
}

Edge with_rank_of(Edge y, Edge original) {
  return original.rank() == 4
             ? y
             : reshape(transpose(y, {0, 2, 1, 3}), {y.size(0), y.size(2), y.size(1) * y.size(3)});
}

Edge grouped_product(Edge x, Edge shared, bool transposed) {
  const int64_t heads = shared.size(1);
  if (x.size(1) % heads != 0) {
    throw InputError("the heads of the keys and values must divide those of the queries");
  }
  const Edge y =
      matmul(reshape(x, {x.size(0), heads, x.size(1) / heads, x.size(2), x.size(3)}),
             reshape(shared, {shared.size(0), heads, 1, shared.size(2), shared.size(3)}), false, transposed);
  return reshape(y, {y.size(0), x.size(1), y.size(3), y.size(4)});
}

Edge causal_mask(Graph& graph, const Size& queries, const Size& keys, const Size& past) {
  return tabulate("mask", {queries, keys}, {add_constant(graph, {}, {0})}, [&](const Indices& at) {
    return select(Value::index(less(at[0] + past, at[1])), -INFINITY, 0);
  });
}

namespace {

/// What the mask and causality add to the scores, if anything.
std::optional<Edge> attention_bias(NodeReader& node, const Size& queries, const Size& keys,
                                   const Size& past) {
  std::optional<Edge> bias;
  if (node.has_input(3)) bias = node.input(3);
  if (bias && bias->type() == DataType::Bool) {
    bias =
        map("mask", {*bias}, [](const Values& v) { return select(v[0], 0, -INFINITY); }, DataType::Float32);
  }
  // From opset 24, a mask hides the keys that it does not reach. Before that, a single one was broadcast.
  if (bias && node.opset() >= 24 && bias->rank() > 0 && bias->shape().back() != keys &&
      bias->shape().back() <= keys) {
    Shape padded = bias->shape();
    padded.back() = keys;
    bias = tabulate("mask", padded, {*bias}, [](const Indices& at) { return load_or(-INFINITY, "x", at); });
  }
  if (!node.flag("is_causal")) return bias;
  const Edge causal = causal_mask(node.graph(), queries, keys, past);
  return bias ? map("mask", {*bias, causal}, [](const Values& v) { return v[0] + v[1]; }) : causal;
}

}  // namespace

Edges convert_attention(NodeReader& node) {
  node.has("softmax_precision");  // It is float32.
  const Edge q = by_head(node.floats(0), node.integer("q_num_heads", 0));
  Edge k = by_head(node.floats(1), node.integer("kv_num_heads", 0));
  Edge v = by_head(node.floats(2), node.integer("kv_num_heads", 0));
  const Size fresh = k.size(2);
  if (node.has_input(4)) k = concat({node.floats(4), k}, 2);
  if (node.has_input(5)) v = concat({node.floats(5), v}, 2);
  const float scale = node.real("scale", 1 / std::sqrt(static_cast<float>(q.size(3))));
  const float cap = node.real("softcap", 0);

  const Edge scores =
      map("bias", {grouped_product(q, k, true)}, [&](const Values& s) { return s[0] * scale; });
  const Edge capped =
      cap > 0 ? map("cap", {scores}, [&](const Values& s) { return tanh(s[0] / cap) * cap; }) : scores;
  const std::optional<Edge> bias = attention_bias(node, q.size(2), k.size(2), k.size(2) - fresh);
  const Edge masked = bias ? add_bias(capped, *bias) : capped;
  Edge shares = add_node("softmax", operators::softmax(masked.shape(), {3}), {masked});
  if (node.has_input(3)) {
    // A query that may see no key gives zeros.
    const Edge rows =
        bias->rank() == 0 ? *bias : reduce(*bias, {bias->rank() - 1}, operators::Reduction::Max);
    shares =
        map("bias", {shares, rows}, [](const Values& s) { return select(equal(s[1], -INFINITY), 0, s[0]); });
  }
  const Edges stages{scores, capped, masked, shares};
  const int64_t shown = node.integer("qk_matmul_output_mode", 0);
  if (shown < 0 || shown >= std::ssize(stages)) {
    throw InputError(fmt::format("unknown qk_matmul_output_mode {}", shown));
  }
  return {with_rank_of(grouped_product(shares, v, false), node.input(0)), k, v, stages[shown]};
}

// Each pair of features turns by its position's angle. A pair is adjacent, or half the rotated features
// apart.
Edge rotate(NodeReader& node, Edge x, int64_t rotated, bool adjacent, const Edges& cosines_and_sines,
            std::optional<Edge> positions) {
  if (rotated < 2 || rotated % 2 != 0 || rotated > x.size(3)) {
    throw InputError(fmt::format("cannot rotate {} of a head's {} features", rotated, x.size(3)));
  }
  const auto table = [&](Edge cache) {
    if (cache.rank() != (positions ? 2 : 3) || cache.shape().back() < rotated / 2) {
      throw InputError(fmt::format("a cache of shape {} does not fit", shape_text(cache.shape())));
    }
    cache = slice(cache, cache.rank() - 1, 0, rotated / 2);
    if (positions) cache = take(cache, *positions, 0, "a position of " + node.title());
    return expand(cache, {x.size(0), x.size(2), rotated / 2});
  };

  const Shape pairs{x.size(0), x.size(1), x.size(2), adjacent ? rotated / 2 : 2, adjacent ? 2 : rotated / 2};
  const Edge turned = tabulate(
      "rotary", pairs,
      {reshape(slice(x, 3, 0, rotated), pairs), table(cosines_and_sines[0]), table(cosines_and_sines[1])},
      [&](const Indices& at) {
        const size_t side = adjacent ? 4 : 3;
        Indices partner = at;
        partner[side] = 1 - at[side];
        const Indices angle{at[0], at[2], at[adjacent ? 3 : 4]};
        return load("x", at) * load("z", angle) +
               load("x", partner) * load("z2", angle) * Value::index(at[side] * 2 - 1);
      });
  return concat({reshape(turned, {x.size(0), x.size(1), x.size(2), rotated}),
                 slice(x, 3, rotated, x.size(3) - rotated)},
                3);
}

Edges convert_rotary_embedding(NodeReader& node) {
  const Edge x = by_head(node.floats(0), node.integer("num_heads", 0));
  const int64_t asked = node.integer("rotary_embedding_dim", 0);
  const std::optional<Edge> positions = node.has_input(3) ? std::optional(node.input(3)) : std::nullopt;
  return {with_rank_of(rotate(node, x, asked == 0 ? x.size(3) : Size(asked), node.flag("interleaved"),
                              {node.floats(1), node.floats(2)}, positions),
                       node.input(0))};
}

}  // namespace runnel::onnx_import
