#pragma once

#include "engine/tensor/computation.h"
#include "engine/tensor/host_tensor.h"

namespace runnel {

/// The elements of a constant tensor. Large ones are read or computed only when asked for, and are not
/// kept, so that tuning holds no weights and running holds them once.
class Constant {
 public:
  using Reader = std::function<void(std::span<char>)>;

  static Constant held(HostTensor tensor);
  /// Each value becomes the nearest one of the type.
  static Constant held(const std::vector<double>& values, DataType type = DataType::Float32);
  static Constant stored(int64_t size, DataType type, Reader reader);
  /// Repeatable values, for weights and inputs that the user did not give: floats in [-1, 1], and integers
  /// from the range of 8 bits.
  static Constant seeded(int64_t size, uint64_t seed, DataType type = DataType::Float32);
  /// The output of `computation` by the reference evaluator.
  static Constant derived(Computation computation, std::vector<Constant> arguments);

  int64_t size() const;
  DataType type() const;

  /// The bytes of all elements.
  void read(std::span<char> to) const;
  /// With one dimension.
  HostTensor tensor() const;
  std::vector<float> floats() const { return tensor().floats(); }
  /// Holds integers exactly up to 2^53.
  std::vector<double> doubles() const { return tensor().doubles(); }

 private:
  struct Source;
  class Evaluation;
  explicit Constant(Source source);
  std::shared_ptr<const Source> source_;
};

}  // namespace runnel
