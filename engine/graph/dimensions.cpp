#include "engine/graph/dimensions.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <sstream>

#include "engine/support/front_end.h"
#include "engine/support/text.h"
#include "engine/tensor/shape.h"

namespace runnel {
namespace {

std::optional<int64_t> count_in(std::string_view text) {
  text = trimmed(text);
  int64_t number = -1;
  const char* end = text.data() + text.size();
  return std::from_chars(text.begin(), end, number).ptr == end && number >= 0 ? std::optional(number)
                                                                              : std::nullopt;
}

std::vector<std::string> pieces_of(std::string_view text, char separator) {
  std::vector<std::string> pieces;
  std::istringstream stream(std::string(text) + separator);
  for (std::string piece; std::getline(stream, piece, separator);) pieces.emplace_back(trimmed(piece));
  return pieces;
}

/// The name and the rest. The name is empty if there is none.
std::pair<std::string, std::string> split_binding(const std::string& item) {
  const size_t equals = item.rfind('=');
  if (equals == std::string::npos) return {};
  return {std::string(trimmed(item.substr(0, equals))), item.substr(equals + 1)};
}

// Only the ends of a narrow range may be even. Powers of two would flatter the tiles that divide them, and
// their rows would meet in the same sets of a cache, as those of most sizes do not.
std::vector<int64_t> spread_over(SizeRange range) {
  const auto low = static_cast<double>(std::max<int64_t>(range.low, 1));
  const double ratio = static_cast<double>(range.high) / low;
  const int steps = ratio >= 32 ? 4 : 2;
  std::vector<int64_t> values{static_cast<int64_t>(low)};
  for (int step = 1; step < steps; ++step)
    values.push_back(std::min(std::llround(low * std::pow(ratio, 1.0 * step / steps)) | 1,
                              static_cast<long long>(range.high)));
  values.push_back(steps > 2 ? (range.high - 1) | 1 : range.high);
  return values;
}

}  // namespace

Dimension parse_dimension(std::string_view text, const std::string& what) {
  if (const std::optional<int64_t> size = count_in(text)) return *size;
  if (const size_t dots = text.find(".."); dots != std::string_view::npos) {
    const std::optional<int64_t> low = count_in(text.substr(0, dots)), high = count_in(text.substr(dots + 2));
    if (low && high && *low <= *high && *high <= kMaxElements) return SizeRange{*low, *high};
    throw InputError(
        fmt::format("{} should give a range as A..B, with 0 <= A <= B <= {}", what, kMaxElements));
  }
  bool has_name = false;
  const auto any_name = [&](const std::string& name) {
    const bool is_name = std::isalpha(static_cast<unsigned char>(name.front())) != 0 || name.front() == '_';
    has_name |= is_name;
    return is_name ? std::optional<Size>(1) : std::nullopt;
  };
  if (!sum_of_sizes(text, any_name) || !has_name)
    throw InputError(fmt::format("{} should {}, or give a sum of other dimensions", what,
                                 worded({.command_line = "read NAME=N, with N at least 0, or NAME=A..B",
                                         .window = "be a size such as 128, or a range such as 1..256"})));
  Dimension dimension;
  dimension.sum = trimmed(text);
  return dimension;
}

DimensionBindings parse_dimensions(const std::vector<std::string>& items) {
  DimensionBindings dimensions;
  for (const std::string& item : items) {
    const auto [name, value] = split_binding(item);
    dimensions[name] = parse_dimension(name.empty() ? "" : value, fmt::format("the dimension '{}'", item));
  }
  return dimensions;
}

TypicalSizes parse_typical(const std::vector<std::string>& items) {
  TypicalSizes typical;
  for (const std::string& item : items) {
    const auto [name, list] = split_binding(item);
    for (const std::string& piece : pieces_of(list, ',')) {
      const std::optional<int64_t> size = count_in(piece);
      if (name.empty() || !size)
        throw InputError(fmt::format(
            "the typical sizes '{}' should {}", item,
            worded({.command_line = "read NAME=N,N,...", .window = "be a list such as 8,40,128"})));
      typical[name].push_back(*size);
    }
  }
  return typical;
}

std::string to_string(const Dimension& dimension) {
  if (!dimension.sum.empty()) return dimension.sum;
  const auto [low, high] = dimension.range;
  return low == high ? std::to_string(low) : fmt::format("{}..{}", low, high);
}

std::optional<Size> sum_of_sizes(std::string_view text,
                                 const std::function<std::optional<Size>(const std::string&)>& size_of) {
  Size total = 0;
  for (const std::string& summand : pieces_of(text, '+')) {
    int sign = 1;
    for (const std::string& term : pieces_of(summand, '-')) {
      Size product = std::exchange(sign, -1);
      for (const std::string& factor : pieces_of(term, '*')) {
        if (factor.empty()) return {};
        const std::optional<int64_t> number = count_in(factor);
        const std::optional<Size> size = number ? Size(*number) : size_of(factor);
        if (!size || std::max(size->largest(), std::abs(product.largest())) > kMaxElements) return {};
        product *= *size;
      }
      total += product;
    }
  }
  return total;
}

std::vector<SizeValues> typical_points(const NamedSizes& sizes, const TypicalSizes& typical) {
  TypicalSizes lists = typical;
  size_t count = 1;
  for (const auto& [name, values] : typical) {
    if (!sizes.contains(name)) throw InputError(fmt::format("'{}' has typical sizes, but no range", name));
    const SizeRange range = sizes.at(name);
    for (const int64_t value : values) {
      if (value < range.low || value > range.high)
        throw InputError(fmt::format("among the typical sizes, {}", OutsideRange(name, value, range).what()));
    }
  }
  for (const auto& [name, range] : sizes)
    count = std::max(count, lists.try_emplace(name, spread_over(range)).first->second.size());
  std::vector<SizeValues> points;
  for (size_t p = 0; p < count; ++p) {
    SizeValues point;
    for (const auto& [name, values] : lists) point[name] = values[(2 * p + 1) * values.size() / (2 * count)];
    if (std::ranges::count(points, point) == 0) points.push_back(point);
  }
  return points;
}

}  // namespace runnel
