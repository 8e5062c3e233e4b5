#pragma once

/// What the user says of a workload's symbolic dimensions.

#include <functional>
#include <vector>

#include "engine/formula/size.h"

namespace runnel {

/// One size, a range of them, or a sum of other dimensions.
struct Dimension {
  Dimension(int64_t size = 0) : range{size, size} {}
  Dimension(SizeRange sizes) : range(sizes) {}

  SizeRange range;
  std::string sum{};  ///< If set, such as "past + tokens", it takes the place of the range.

  bool is_fixed() const { return sum.empty() && range.low == range.high; }
  bool operator==(const Dimension&) const = default;
};

using DimensionBindings = std::map<std::string, Dimension>;
/// For some ranges, the sizes that matter most.
using TypicalSizes = std::map<std::string, std::vector<int64_t>>;

/// Reads "N", "A..B" or a sum. Throws `InputError` that names `what`.
Dimension parse_dimension(std::string_view text, const std::string& what);
/// Reads "NAME=..." items.
DimensionBindings parse_dimensions(const std::vector<std::string>& items);
/// Reads "NAME=N,N,..." items.
TypicalSizes parse_typical(const std::vector<std::string>& items);
/// What `parse_dimension` reads.
std::string to_string(const Dimension& dimension);

/// The value of a text such as "2*width + 1", if `size_of` knows each of its names.
std::optional<Size> sum_of_sizes(std::string_view text,
                                 const std::function<std::optional<Size>(const std::string&)>& size_of);

/// The sizes at which schedules are timed. The n-th values of all lists go together, and a shorter list is
/// stretched. A range without a list gets a few values on a logarithmic scale. Throws `InputError` for a list
/// that fits no range.
std::vector<SizeValues> typical_points(const NamedSizes& sizes, const TypicalSizes& typical);

/// A size of a run lies outside the range that its kernels are for.
class OutsideRange : public InputError {
 public:
  OutsideRange(const std::string& name, int64_t value, SizeRange range)
      : InputError(fmt::format("the size '{}' is {}, outside the range {}..{}", name, value, range.low,
                               range.high)) {}
};

}  // namespace runnel
