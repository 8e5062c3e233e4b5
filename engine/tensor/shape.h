#pragma once

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "engine/formula/size.h"

namespace runnel {

using Shape = std::vector<Size>;

/// The most elements in one tensor, 8 GiB of floats. Every offset then fits 32 bits.
constexpr int64_t kMaxElements = (int64_t{1} << 31) - 1;

/// Throws `InputError`, naming `what`, unless each size is positive and the total is within the limit. A size
/// that varies may be 0.
void check_shape(const Shape& shape, const std::string& what);

/// The same, but sizes may be 0.
void check_shape_or_empty(const Shape& shape, const std::string& what);

Size element_count(const Shape& shape);
bool varies(const Shape& shape);
Shape at_sizes(Shape shape, const SizeValues& values);
/// Throws `SizeVaries` unless each size is fixed.
inline std::vector<int64_t> numbers_in(const Shape& shape) { return {shape.begin(), shape.end()}; }
std::set<size_t> dimensions_from(size_t first, size_t rank);
/// Row-major strides, in elements.
Shape strides_of(const Shape& shape);
/// "1x3x224x224", "1x(length)x384", or "scalar".
std::string shape_text(const Shape& shape);
/// NumPy's broadcasting rule. Throws `InputError` if the shapes do not fit.
Shape broadcast_shapes(const Shape& a, const Shape& b);

}  // namespace runnel
