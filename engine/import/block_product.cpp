// Products with weights that are quantised in blocks.

#include <cfloat>
#include "engine/graph/edge_operators.h"
#include "engine/import/quantized.h"

namespace runnel {
namespace {

/// The axes of the sum. Position k of a row is in a block, in one of its bytes, and in a half of that.
struct BlockAxes {
  explicit BlockAxes(const BlockWeights& w)
      : block{"b", w.codes.size(1)}, half{"h", w.in_byte()}, byte{"k", w.codes.size(2)} {}

  Formula position() const {
    return (block.symbol() * byte.extent + byte.symbol()) * half.extent + half.symbol();
  }

  Value code(const Formula& row) const {
    const Value stored = load("w", {row, block.symbol(), byte.symbol()});
    return half.extent == 1 ? stored : bit_and(shift_right(stored, Value::index(half.symbol() * 4)), 15);
  }

  Axis block, half, byte;
};

Edge product_of_floats(Edge x, const BlockWeights& w) {
  const BlockAxes k(w);
  const auto term = [&](const Indices& at) {
    const Indices block{at[1], k.block.symbol()};
    const Value zero = load("zero", w.zeros.rank() == 0 ? Indices{} : block);
    const Value weight = to_float(k.code(at[1]) - zero) * load("scale", block);
    return load_or(0, "x", {at[0], k.position()}) *
           (is_half(x.type()) ? Value::cast(x.type(), weight) : weight);
  };
  return add_node(
      "dense",
      operators::tabulate(
          {x.size(0), w.codes.size(0)},
          {{"x", x.shape()}, {"w", w.codes.shape()}, {"scale", w.scales.shape()}, {"zero", w.zeros.shape()}},
          term, {k.block, k.half, k.byte}),
      {x, w.codes, w.scales, w.zeros});
}

// The codes are multiplied as they are. Over a block, their zero point takes as much away as it would from
// terms that all had the input's mean. The rounded input has a block's two halves apart, so that each meets
// adjacent bytes.
Edge product_of_integers(Edge x, const BlockWeights& w) {
  constexpr float kLargestCode = 127;
  const BlockAxes k(w);
  const Shape blocks{x.size(0), k.block.extent};
  const Edge peaks = tabulate_reduced(
      "peak", blocks, {x}, Reducer::Max, w.block(),
      [&](const Indices& at, const Formula& step) {
        return abs(load_or(0, "x", {at[0], at[1] * w.block() + step}));
      },
      DataType::Float32);
  const Edge steps = map("bias", {peaks}, [](const Values& v) { return v[0] / kLargestCode; });
  const Edge codes = tabulate(
      "quantize", {x.size(0), k.block.extent, k.half.extent, k.byte.extent}, {x, steps},
      [&](const Indices& at) {
        const Value step = load("z", {at[0], at[1]});
        return rounded(load_or(0, "x", {at[0], at[1] * w.block() + at[3] * k.half.extent + at[2]}) *
                       select(less(step, FLT_MIN), 0, Value(1) / step));
      },
      DataType::Int8);
  const Edge totals = tabulate_reduced(
      "sum", blocks, {reshape(codes, {blocks[0], blocks[1], w.block()})}, Reducer::Sum, w.block(),
      [](const Indices& at, const Formula& step) { return load("x", {at[0], at[1], step}); },
      DataType::Float32);
  const Edge means =
      map("bias", {totals}, [&](const Values& v) { return v[0] / static_cast<float>(w.block()); });
  const Edge scales = transpose(w.scales, {1, 0});
  const Edge zeros = w.zeros.rank() == 0 ? w.zeros : transpose(w.zeros, {1, 0});
  const auto term = [&](const Indices& at) {
    const Indices of_input{at[0], k.block.symbol()}, of_weights{k.block.symbol(), at[1]};
    const Value code = load("x", {at[0], k.block.symbol(), k.half.symbol(), k.byte.symbol()});
    const Value offset = load("mean", of_input) * load("zero", zeros.rank() == 0 ? Indices{} : of_weights);
    return (to_float(code * k.code(at[1])) - offset) * (load("step", of_input) * load("scale", of_weights));
  };
  return add_node("dense",
                  operators::tabulate({x.size(0), w.codes.size(0)},
                                      {{"x", codes.shape()},
                                       {"w", w.codes.shape()},
                                       {"mean", blocks},
                                       {"zero", zeros.shape()},
                                       {"step", blocks},
                                       {"scale", scales.shape()}},
                                      term, {k.block, k.half, k.byte}),
                  {codes, w.codes, means, zeros, steps, scales}, x.type());
}

}  // namespace

Edge block_product(Edge x, const BlockWeights& w, bool on_integers) {
  Shape shape = x.shape();
  const Edge rows = reshape(x, {x.elements() / shape.back(), shape.back()});
  shape.back() = w.codes.size(0);
  return reshape(on_integers ? product_of_integers(rows, w) : product_of_floats(rows, w), shape);
}

BlockWeights as_block_weights(const Quantized& w) {
  const TypeFacts& facts = facts_of(w.values.type());
  const int bits = is_nibble(facts.type) ? 4 : 8;
  const int64_t in_byte = 8 / bits;
  const auto shift = static_cast<float>(-facts.lowest);
  const Shape shape{w.values.size(1), w.form.scale.size(0), w.form.block / in_byte};
  const Edge codes = tabulate(
      "codes", shape, {w.values},
      [&](const Indices& at) {
        const auto code = [&](int64_t half) {
          return load_or(0, "x", {at[1] * w.form.block + at[2] * in_byte + half, at[0]}) + shift;
        };
        return in_byte == 1 ? code(0) : code(0) + code(1) * 16;
      },
      DataType::Uint8);
  const Edge zeros =
      map("bias", {w.form.zero}, [&](const Values& v) { return v[0] + shift; }, DataType::Uint8);
  return {codes, transpose(w.form.scale, {1, 0}), zeros.rank() == 0 ? zeros : transpose(zeros, {1, 0}), bits};
}

}  // namespace runnel
