#pragma once

#include "engine/graph/rounding.h"

namespace runnel {

/// A product's weights, as sums of positions in their tensor.
struct WeightPlaces {
  std::vector<int64_t> filters;
  std::vector<int64_t> taps;  ///< Along the axes of the sum that are not cut into blocks.
  std::vector<int64_t> channels;
};

/// The position of `element` at each point of `axes`, in row-major order. Its other axes are 0.
std::vector<int64_t> offsets_along(const Access& element, const Shape& shape, std::span<const Axis> axes);
/// Its position where all the stage's axes are 0.
int64_t first_offset(const Access& element, const Shape& shape, const Stage& stage);

/// With `Input::ShortBlocks`, the 2-norm of each half of a block of the input, before it is rounded. A half
/// has two neighbours out of every four terms, as `vpmaddubsw` pairs them.
constexpr float kShortInputNorm = 150;
/// What four bits hold for a weight of 0.
constexpr int kNibbleZero = 8;

struct RoundedWeights {
  /// As [filters, taps, blocks, bytes]. With four bits, the low ones hold the first half of the block.
  Constant codes;
  /// As [taps, blocks, filters], or with `Input::Rows` as [filters]. They also undo the rotations' gain.
  Constant steps;
  /// The same shape: what the input's `zero` adds to a term on average, or with `Input::Rows` to the sum.
  Constant shifts;
};

/// Nothing is read or computed until a constant is asked for.
RoundedWeights round_weights(const Constant& weights, WeightPlaces places, const BlockForm& form, int zero);

}  // namespace runnel
