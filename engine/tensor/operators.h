#pragma once

#include "engine/tensor/computation.h"

/// The operator library. Each function returns a validated tensor expression in ONNX's logical layout,
/// with every argument an `Input`, or throws `InputError`. None of them says anything about loops.
namespace runnel::operators {

/// Axes named i, j, k and so on, one for each dimension.
std::vector<Axis> axes_for(const Shape& shape);
std::vector<Formula> symbols(const std::vector<Axis>& axes);
/// The indices that read a tensor of `shape` broadcast along `axes`, aligned at the right.
std::vector<Formula> broadcast_indices(const Shape& shape, const std::vector<Axis>& axes);

struct Operand {
  std::string name;
  Shape shape;
};

/// `function` of the operands' elements, with NumPy broadcasting.
Computation elementwise(const std::vector<Operand>& operands,
                        const std::function<Value(const std::vector<Value>&)>& function);

/// The tensor whose element at each index is `element`, or the sum of that over `summed`.
Computation tabulate(const Shape& shape, const std::vector<Operand>& operands,
                     const std::function<Value(const std::vector<Formula>&)>& element,
                     const std::vector<Axis>& summed = {});

/// y[..., m, n] = sum over k of x[..., m, k] w[..., k, n]. Leading dimensions broadcast.
Computation matmul(const Shape& x, const Shape& w, bool transpose_x = false, bool transpose_w = false);
/// A matmul whose weights are stored as [n, k].
Computation dense(const Size& m, const Size& n, const Size& k);

enum class Reduction : uint8_t { Sum, Mean, Max, Min };

/// Reduces over `dimensions`, which keep size 1 in the output.
Computation reduce(const Shape& x, const std::set<size_t>& dimensions, Reduction reduction);
Computation softmax(const Shape& x, const std::set<size_t>& dimensions);
Computation log_softmax(const Shape& x, const std::set<size_t>& dimensions);
/// Normalises over the dimensions from `first` on. The scale and shift are elementwise epilogues.
Computation layer_norm(const Shape& x, size_t first, float epsilon);
Computation rms_norm(const Shape& x, size_t first, float epsilon);

/// How a filter slides along one spatial dimension.
struct Window {
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t pad_before = 0;
  int64_t pad_after = 0;

  /// The input positions from the first tap to the last.
  int64_t reach() const { return (size - 1) * dilation + 1; }
};

/// x is [n, c, spatial...] and w is [k, c / groups, window sizes...], for any number of spatial dimensions.
Computation convolution(const Shape& x, int64_t k, const std::vector<Window>& windows, int64_t groups = 1);
/// w is [c, k / groups, window sizes...]. Pads are cut from the output; a negative `pad_after` extends it.
Computation transposed_convolution(const Shape& x, int64_t k, const std::vector<Window>& given,
                                   int64_t groups = 1);

/// The last two differ where a window overhangs the padding.
enum class Pooling : uint8_t { Max, Average, AverageCountingPads, AverageOfWholeWindow };

/// With `round_up`, a last window that starts inside the input but overhangs the padding is kept.
Computation pool(const Shape& x, const std::vector<Window>& windows, Pooling pooling, bool round_up = false);
/// For each element "peak" of a max pool's output: the row-major position in x where its window first holds
/// it.
Computation pool_positions(const Shape& x, const std::vector<Window>& windows, bool round_up);

}  // namespace runnel::operators
