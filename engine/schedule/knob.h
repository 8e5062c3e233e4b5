#pragma once

#include <cstdint>
#include <optional>
#include <random>
#include <span>
#include <string>
#include <vector>

#include "engine/formula/size.h"

namespace runnel {

/// A tile size that the search chooses. The knobs of one axis form a chain: each counts tiles of
/// the one inside it. A sketch lists inner knobs before outer ones.
struct Knob {
  std::string name;
  std::string meaning;
  int64_t units;                ///< The axis's length, in what the chain's innermost knob counts.
  std::optional<size_t> inner;  ///< The position of the next knob inward.
  int64_t largest;              ///< A cap, whatever room the axis leaves.
  int64_t preferred;            ///< Snapped to give the default schedule.
  bool must_divide = false;

  std::vector<int64_t> only{};  ///< If not empty, its ascending values: the knob then tiles no axis.
  /// Set if the axis's length varies: `units` is then the largest, and this divides them at every size.
  std::optional<int64_t> common_units{};
};

/// One value for each knob of a sketch, in order.
using KnobValues = std::vector<int64_t>;

/// The values that rounding may choose.
enum class Snap : uint8_t {
  EvenSplits,  ///< For each number of tiles, the smallest size that needs no more. Includes the divisors.
  Divisors,
};

/// The tiles of the next knob inward that cover the axis: the largest useful value of knob `index`.
int64_t room_for(std::span<const Knob> knobs, size_t index, const KnobValues& values);

/// What it has to divide, if it must.
int64_t exact_room(std::span<const Knob> knobs, size_t index, const KnobValues& values);

/// The ascending choices for knob `index`, given the `values` of the knobs inside it.
std::vector<int64_t> choices_for(std::span<const Knob> knobs, size_t index, const KnobValues& values,
                                 Snap snap);

/// Moves each real value to the nearest choice, by ratio, from the innermost knob outward.
KnobValues round_knobs(std::span<const Knob> knobs, std::span<const double> wanted, Snap snap);

/// The points that move one knob up or down by `stride` choices, or as far as they go. The knobs outside it
/// are rounded anew.
std::vector<KnobValues> neighbours_of(std::span<const Knob> knobs, const KnobValues& values,
                                      size_t stride = 1);

KnobValues preferred_knobs(std::span<const Knob> knobs);
/// Each knob is drawn evenly from its choices.
KnobValues random_knobs(std::span<const Knob> knobs, std::mt19937_64& random);

/// Whether the lowering is correct for `values`. They need not be choices that rounding would make.
bool knobs_in_range(std::span<const Knob> knobs, const KnobValues& values);

}  // namespace runnel
