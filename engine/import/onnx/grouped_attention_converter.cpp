// ONNX Runtime's GroupQueryAttention. Each sequence of a batch has its own length, which is known only at run
// time.

#include <fmt/format.h>

#include <cmath>

#include "engine/import/onnx/attention.h"

namespace runnel::onnx_import {
namespace {

/// The queries, keys and values by head. The first input may hold all three.
Edges heads_of(NodeReader& node) {
  const int64_t heads = node.integer("num_heads", 0), shared = node.integer("kv_num_heads", 0);
  if (node.floats(0).rank() != 3 || std::min(heads, shared) < 1 || std::max(heads, shared) > kMaxElements)
    throw InputError("it needs queries of [batch, positions, features], and both numbers of heads");
  if (node.has_input(1))
    return {by_head(node.floats(0), heads), by_head(node.floats(1), shared), by_head(node.floats(2), shared)};
  const Edge all = by_head(node.floats(0), heads + 2 * shared);
  return {slice(all, 1, 0, heads), slice(all, 1, heads, shared), slice(all, 1, heads + shared, shared)};
}

/// A cache of `length` positions: each sequence's past, then its new positions, then zeros. `starts` has
/// where the new ones begin.
Edge appended(NodeReader& node, int past, Edge fresh, Edge starts, const Size& length) {
  if (length.varies()) return node.has_input(past) ? concat({node.floats(past), fresh}, 2) : fresh;
  Shape shape = fresh.shape();
  Edges operands{fresh, starts};
  if (node.has_input(past)) {
    operands.push_back(node.floats(past));
    shape[2] = operands.back().rank() == 4 ? operands.back().size(2) : Size(0);
    if (operands.back().shape() != shape)
      throw InputError(fmt::format("a past of shape {} does not fit new positions of shape {}",
                                   shape_text(operands.back().shape()), shape_text(fresh.shape())));
  }
  shape[2] = length;
  return tabulate("append", shape, operands, [&](const Indices& at) {
    const Value offset = Value::index(at[2]) - load("z", {at[0]});
    const Value own = select(less(offset, static_cast<float>(fresh.size(2))), gather("x", at, 2, offset), 0);
    return operands.size() == 2 ? own : select(less(offset, 0), load_or(0, "z2", at), own);
  });
}

}  // namespace

Edges convert_grouped_attention(NodeReader& node) {
  if (node.integer("local_window_size", -1) != -1 || node.integer("smooth_softmax", 0) == 1 ||
      node.flag("qk_output"))
    throw InputError("a window, a smooth softmax and the output of its scores are not supported");
  Edges parts = heads_of(node);
  const Size batch = parts[0].size(0), fresh = parts[0].size(2);
  const Size past = node.has_input(3) && node.floats(3).rank() == 4 ? node.floats(3).size(2) : Size(0);
  if (node.input(6).elements() != 1) throw InputError("its total length must be one number");
  const Size total = node.known_integers(6).front();
  if (total < fresh || total > kMaxElements || (total.varies() && total != past + fresh) ||
      parts[1].shape() != parts[2].shape() || parts[1].size(2) != fresh ||
      node.has_input(3) != node.has_input(4) || (past != 0 && node.input(3).shape() != node.input(4).shape()))
    throw InputError(fmt::format("its keys, values and total length of {} do not fit its queries", total));
  // What a padded prompt gives in its padding is not specified, so each sequence must have all its new
  // positions. Over a range each must have the whole past too, so that the cache only grows at its end.
  const Edge last = reshape(node.input(5), {batch});
  require_range(last, (total.varies() ? total : fresh) - 1, smaller(total, past + fresh) - 1,
                "a last position of " + node.title());
  const Value before_last = fresh.varies() ? Value::index(fresh - 1) : static_cast<float>(fresh - 1);
  const Edge starts =
      map("start", {last}, [&](const Values& v) { return v[0] - before_last; }, DataType::Int64);
  const Edge positions = tabulate("position", {batch, fresh}, {starts},
                                  [](const Indices& at) { return load("x", {at[0]}) + Value::index(at[1]); });
  const bool adjacent = node.flag("rotary_interleaved");
  for (size_t part = 0; part < 2 && node.flag("do_rotary"); ++part) {
    const Edge cosines = node.floats(7);
    parts[part] = rotate(node, parts[part], cosines.rank() == 2 ? 2 * cosines.size(1) : Size(0), adjacent,
                         {cosines, node.floats(8)}, positions);
  }
  const Size length = larger(total, past);
  const Edge keys = appended(node, 3, parts[1], starts, length),
             values = appended(node, 4, parts[2], starts, length);
  const float given = node.real("scale", 0), cap = node.real("softcap", 0);
  const float scale = given != 0 ? given : 1 / std::sqrt(static_cast<float>(parts[0].size(3)));
  const Edge products = grouped_product(parts[0], keys, true);
  const Edge scores = tabulate("bias", products.shape(), {products, positions}, [&](const Indices& at) {
    const Value score = load("x", at) * scale;
    return select(less(load("z", {at[0], at[2]}), Value::index(at[3])), -INFINITY,
                  cap > 0 ? tanh(score / cap) * cap : score);
  });
  const Edge shares = add_node("softmax", operators::softmax(scores.shape(), {3}), {scores});
  return {with_rank_of(grouped_product(shares, values, false), node.input(0)), keys, values};
}

}  // namespace runnel::onnx_import
