#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

namespace runnel {

using Shape = std::vector<int64_t>;

/// The most elements in one tensor, 8 GiB of floats. Every offset then fits 32 bits.
constexpr int64_t kMaxElements = (int64_t{1} << 31) - 1;

/// Throws `InputError`, naming `what`, unless each size is positive and the total is within the limit.
void check_shape(const Shape& shape, const std::string& what);

/// The same, but sizes may be 0.
void check_shape_or_empty(const Shape& shape, const std::string& what);

int64_t element_count(const Shape& shape);
std::set<size_t> dimensions_from(size_t first, size_t rank);
/// Row-major strides, in elements.
Shape strides_of(const Shape& shape);
/// "1x3x224x224", or "scalar".
std::string shape_text(const Shape& shape);
/// NumPy's broadcasting rule. Throws `InputError` if the shapes do not fit.
Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace runnel
