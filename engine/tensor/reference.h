#pragma once

#include "engine/tensor/computation.h"
#include "engine/tensor/element.h"

namespace runnel {

/// Evaluates a computation from its definition: integers exactly, and floats in double precision. It shares
/// no code with the lowering, and works element by element, so a few elements of a huge output are cheap.
class Reference {
 public:
  /// Gives one element of an argument, by its position in `Computation::arguments()`.
  using Reader = std::function<Exact(size_t argument, int64_t offset)>;

  /// With a seed, each result that float32 cannot hold is moved at random, by a few times what rounding would
  /// do to it. Several such evaluations show how far a right kernel may lie from the exact value.
  Reference(const Computation& computation, Reader reader, std::optional<uint64_t> rounding_seed = {});
  ~Reference();

  Exact at(int64_t output_offset);
  /// Whether the last element rounded a float that lay so near a step that float32 may go the other way.
  bool was_close_call() const;

 private:
  class Evaluator;
  std::unique_ptr<Evaluator> evaluator_;
};

/// The whole output for arguments held in memory.
std::vector<double> evaluate(const Computation& computation,
                             const std::vector<std::vector<float>>& arguments);

}  // namespace runnel
