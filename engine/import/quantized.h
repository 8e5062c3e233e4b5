#pragma once

#include <functional>

#include "engine/graph/edge.h"

/// Tensors of integers that stand for floats, and products that run on the integers.
namespace runnel {

/// An element `q` stands for `(q - zero) * scale`. The two parameters have rank 0, or else the rank of their
/// tensor, and size 1 where they do not change.
struct Quantization {
  Edge scale;
  Edge zero;  ///< It has the type of the integers.
  size_t axis = 0;
  int64_t block = 1;  ///< So many neighbours along `axis` share their parameters.

  bool is_per_tensor() const { return scale.rank() == 0; }
  /// Whether the parameters change along that dimension alone, if at all.
  bool changes_only_along(size_t dimension) const {
    return is_per_tensor() || (block == 1 && scale.elements() == scale.size(dimension));
  }
};

struct Quantized {
  Edge values;
  Quantization form;
};

/// Rounds to the nearest, a half to the even, and stops at the ends of the type. NaN gives the lowest, as in
/// ONNX Runtime.
Edge quantize(Edge x, const Quantization& given);
/// Large constants stay integers, and are widened by the kernels that read them.
Edge dequantize(const Quantized& q, DataType type);

/// The parameters that spread the range of `x`, and 0, over a uint8.
Quantization dynamic_quantization(Edge x);

/// Whether their product can be summed in int32 and scaled afterwards. The weights' channels lie along
/// `channels`, and each sum has `terms`.
bool multiply_as_integers(const Quantized& x, const Quantized& w, size_t channels, const Size& terms);

/// The sum over k of `(x - x_zero) * (w - w_zero)`, as int32. The zero points must not change along k.
Edge integer_matmul(Edge x, Edge x_zero, Edge w, Edge w_zero, bool transpose_x = false,
                    bool transpose_w = false);

/// Adds a convolution's node for an input, weights, and the value that the padding holds.
using Convolve = std::function<Edge(Edge x, Edge w, float padding)>;
/// The same for a convolution. `x_zero` has rank 0, and `w_zero` may change from filter to filter.
Edge integer_convolution(Edge x, Edge x_zero, Edge w, Edge w_zero, const Convolve& convolve);

/// Sums of integers, as floats of `type`. The scales broadcast against them.
Edge scaled_sums(Edge sums, Edge x_scale, Edge w_scale, DataType type);

/// A matrix of weights whose rows are cut into blocks, each with its own scale and zero point.
struct BlockWeights {
  Edge
      codes;  ///< uint8, as [rows, blocks, bytes]. With 4 bits, the earlier one of a pair is in the low half.
  Edge scales;  ///< [rows, blocks]
  Edge zeros;   ///< The same, or rank 0.
  int bits;

  int64_t in_byte() const { return 8 / bits; }
  int64_t block() const { return codes.size(2) * in_byte(); }
};

/// `x` times the transposed weights, along its last dimension. With `on_integers`, each block of `x` is first
/// rounded to int8.
Edge block_product(Edge x, const BlockWeights& w, bool on_integers);

/// Constant weights of [k, n] in blocks along k, in that form.
BlockWeights as_block_weights(const Quantized& w);

}  // namespace runnel
