#pragma once

#include "engine/tensor/computation.h"
#include "engine/tensor/host_tensor.h"

namespace runnel {

/// The elements of a constant tensor. Large ones are read or computed only when asked for, and are not
/// kept, so that tuning never touches a model's weights and running holds them once.
class Constant {
 public:
  using Reader = std::function<void(std::span<float>)>;

  static Constant held(std::vector<double> values);
  static Constant stored(int64_t size, Reader reader);
  /// Repeatable values in [-1, 1], for weights and inputs that the user did not give.
  static Constant seeded(int64_t size, uint64_t seed);
  /// The output of `computation` by the reference evaluator, rounded if `type` is float32.
  static Constant derived(Computation computation, std::vector<Constant> arguments, DataType type);

  int64_t size() const;
  void read(std::span<float> to) const;
  std::vector<float> floats() const;
  /// Holds integers exactly up to 2^53.
  std::vector<double> doubles() const;

 private:
  struct Source;
  class Evaluation;
  explicit Constant(Source source);
  std::shared_ptr<const Source> source_;
};

}  // namespace runnel
