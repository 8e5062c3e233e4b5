#pragma once

#include "engine/tensor/data_type.h"
#include "engine/tensor/element.h"
#include "engine/tensor/shape.h"

namespace runnel {

/// A tensor as files hold it: row-major and little-endian.
struct HostTensor {
  Shape shape;
  DataType type;
  std::string bytes;

  /// Each value becomes the nearest one of the type.
  template <class Numbers>
  static HostTensor of(Shape shape, const Numbers& values, DataType type = DataType::Float32) {
    HostTensor tensor{std::move(shape), type, std::string(values.size() * size_of(type), '\0')};
    for (int64_t at = 0; const auto value : values)
      store_element(tensor.bytes.data(), at++, type, static_cast<Exact>(value));
    return tensor;
  }

  template <class Number>
  std::vector<Number> elements() const {
    std::vector<Number> values(bytes.size() / size_of(type));
    for (int64_t at = 0; Number & value : values)
      value = static_cast<Number>(load_element(bytes.data(), at++, type));
    return values;
  }

  std::vector<double> doubles() const { return elements<double>(); }
  std::vector<float> floats() const { return elements<float>(); }
};

}  // namespace runnel
