#pragma once

#include "engine/tensor/data_type.h"
#include "engine/tensor/shape.h"

namespace runnel {

/// A tensor as files hold it: row-major and little-endian.
struct HostTensor {
  Shape shape;
  DataType type;
  std::string bytes;

  /// `type` must run in kernels, and be able to hold the values.
  static HostTensor from_floats(Shape shape, std::span<const float> values,
                                DataType type = DataType::Float32);

  std::vector<double> doubles() const;
  std::vector<float> floats() const;
};

}  // namespace runnel
