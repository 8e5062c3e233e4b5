#pragma once

#include <fmt/format.h>

#include <optional>
#include <utility>

#include "engine/formula/formula.h"
#include "engine/support/error.h"

namespace runnel {

/// The named sizes that something depends on. A kernel and a library take them in this order.
using NamedSizes = std::map<std::string, SizeRange>;
/// A value for each of some named sizes.
using SizeValues = std::map<std::string, int64_t>;

/// Something needs one number, or one answer, where the named sizes leave several.
class SizeVaries : public InputError {
 public:
  using InputError::InputError;
};

/// A whole number that is fixed, or a formula of named sizes: the length of an axis or a dimension, or a
/// stride.
///
/// Code that knows nothing of ranges treats it as a number, and throws `SizeVaries` if it is none. So a size
/// is never frozen by accident. `<` and its kin throw too unless the whole range gives one answer. `==` says
/// whether two sizes are always equal, so `size % 4 == 0` is a promise and `size != 1` only a possibility.
class Size {
 public:
  Size() = default;
  template <std::integral Integer>
  Size(Integer number) : fixed_(static_cast<int64_t>(number)) {}
  /// The formula must mention no symbol.
  explicit Size(const Formula& formula);

  bool varies() const { return formula_.has_value(); }
  Formula formula() const { return formula_ ? *formula_ : Formula(fixed_); }
  /// Bounds over the whole range, for planning memory and for choices that only concern speed.
  int64_t largest() const;
  int64_t smallest() const;
  operator int64_t() const { return formula_ ? refuse() : fixed_; }

  /// Fixed sizes divide as C++'s integers do, and the others round down. Throws `InputError` for a divisor
  /// that is always 0.
  static Size combine(Op op, const Size& a, const Size& b);
  static bool is_less(const Size& a, const Size& b);
  static bool is_equal(const Size& a, const Size& b);

 private:
  [[noreturn]] int64_t refuse() const;

  int64_t fixed_ = 0;
  std::optional<Formula> formula_;
};

/// Two sizes, or a size and an integer.
template <class A, class B>
concept SizePair = (std::same_as<A, Size> && (std::same_as<B, Size> || std::integral<B>)) ||
                   (std::integral<A> && std::same_as<B, Size>);

// clang-format off
template <class A, class B> requires SizePair<A, B> Size operator+(const A& a, const B& b) { return Size::combine(Op::Add, a, b); }
template <class A, class B> requires SizePair<A, B> Size operator-(const A& a, const B& b) { return Size::combine(Op::Sub, a, b); }
template <class A, class B> requires SizePair<A, B> Size operator*(const A& a, const B& b) { return Size::combine(Op::Mul, a, b); }
template <class A, class B> requires SizePair<A, B> Size operator/(const A& a, const B& b) { return Size::combine(Op::FloorDiv, a, b); }
template <class A, class B> requires SizePair<A, B> Size operator%(const A& a, const B& b) { return Size::combine(Op::Mod, a, b); }
template <class A, class B> requires SizePair<A, B> bool operator==(const A& a, const B& b) { return Size::is_equal(a, b); }
template <class A, class B> requires SizePair<A, B> bool operator<(const A& a, const B& b) { return Size::is_less(a, b); }
template <class A, class B> requires SizePair<A, B> bool operator>(const A& a, const B& b) { return Size::is_less(b, a); }
template <class A, class B> requires SizePair<A, B> bool operator<=(const A& a, const B& b) { return !Size::is_less(b, a); }
template <class A, class B> requires SizePair<A, B> bool operator>=(const A& a, const B& b) { return !Size::is_less(a, b); }
// clang-format on
inline Size& operator+=(Size& a, const Size& b) { return a = a + b; }
inline Size& operator*=(Size& a, const Size& b) { return a = a * b; }
inline Size smaller(const Size& a, const Size& b) { return Size::combine(Op::Min, a, b); }
inline Size larger(const Size& a, const Size& b) { return Size::combine(Op::Max, a, b); }
inline int64_t tiles_needed(int64_t length, int64_t tile) { return (length + tile - 1) / tile; }
inline int64_t in_whole_tiles(int64_t length, int64_t tile) { return tiles_needed(length, tile) * tile; }
template <std::same_as<Size> Length>
Size tiles_needed(const Length& length, int64_t tile) {
  return (length + tile - 1) / tile;
}
template <std::same_as<Size> Length>
Size in_whole_tiles(const Length& length, int64_t tile) {
  return tiles_needed(length, tile) * tile;
}
/// The largest divisor of `number` that always divides `size` too.
int64_t common_divisor(const Size& size, int64_t number);

/// The number, or the formula in brackets.
std::string to_string(const Size& size);
/// Such as "batch = 2, length = 77".
std::string sizes_text(const SizeValues& values);

/// Adds those that `formula` mentions.
void collect_sizes(const Formula& formula, NamedSizes& sizes);

/// Each size at one end of its range.
SizeValues smallest_of(const NamedSizes& sizes);
SizeValues largest_of(const NamedSizes& sizes);
/// The values of `sizes` alone.
SizeValues restricted(const SizeValues& values, const NamedSizes& sizes);
/// Puts in the values. Sizes that have none stay.
Formula at_sizes(const Formula& formula, const SizeValues& values);
inline Size at_sizes(const Size& size, const SizeValues& values) {
  return size.varies() ? Size(at_sizes(size.formula(), values)) : size;
}
/// Replaces each part that has only sizes and numbers by its largest value. That bounds a formula which grows
/// with those parts, as the room for a tile does.
Formula at_largest(const Formula& formula);
/// Whether `part` divides `whole` at every size.
bool always_divides(const Formula& part, const Formula& whole);
/// The most that a formula of sizes and numbers can be.
inline int64_t largest_of(const Formula& formula) { return Size(formula).largest(); }

}  // namespace runnel

template <>
struct fmt::formatter<runnel::Size> : fmt::formatter<std::string> {
  auto format(const runnel::Size& size, fmt::format_context& context) const {
    return fmt::formatter<std::string>::format(runnel::to_string(size), context);
  }
};
