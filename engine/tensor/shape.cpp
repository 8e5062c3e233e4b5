#include "engine/tensor/shape.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <numeric>

#include "engine/formula/polynomial.h"
#include "engine/support/error.h"

namespace runnel {

void check_shape(const Shape& shape, const std::string& what) {
  double total = 1;
  for (const Size& size : shape) {
    if (size.varies() ? !never_negative(size) : size < 1) {
      throw InputError(
          fmt::format("{} has shape {}, but every size must be at least 1", what, shape_text(shape)));
    }
    total *= static_cast<double>(size.largest());
  }
  if (total > static_cast<double>(kMaxElements)) {
    throw InputError(fmt::format("{} is too large: shape {} has {:.3g} elements, and the limit is {}", what,
                                 shape_text(shape), total, kMaxElements));
  }
}

void check_shape_or_empty(const Shape& shape, const std::string& what) {
  Shape filled = shape;
  std::ranges::replace(filled, Size(0), Size(1));
  check_shape(filled, what);
}

Size element_count(const Shape& shape) {
  Size count = 1;
  for (const Size& size : shape) count *= size;
  return count;
}

bool varies(const Shape& shape) { return std::ranges::any_of(shape, &Size::varies); }

Shape at_sizes(Shape shape, const SizeValues& values) {
  for (Size& size : shape) size = at_sizes(size, values);
  return shape;
}

std::set<size_t> dimensions_from(size_t first, size_t rank) {
  std::set<size_t> dimensions;
  for (size_t d = first; d < rank; ++d) dimensions.insert(d);
  return dimensions;
}

Shape strides_of(const Shape& shape) {
  Shape strides(shape.size(), 1);
  for (size_t d = shape.size(); d-- > 1;) strides[d - 1] = strides[d] * shape[d];
  return strides;
}

std::string shape_text(const Shape& shape) {
  return shape.empty() ? "scalar" : fmt::format("{}", fmt::join(shape, "x"));
}

Shape broadcast_shapes(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  const Shape& shorter = a.size() >= b.size() ? b : a;
  for (size_t d = 0; d < shorter.size(); ++d) {
    Size& size = result[result.size() - shorter.size() + d];
    if (size == 1) size = shorter[d];
    if (shorter[d] != 1 && shorter[d] != size) {
      throw InputError(fmt::format("shapes {} and {} do not broadcast", shape_text(a), shape_text(b)));
    }
  }
  return result;
}

}  // namespace runnel
