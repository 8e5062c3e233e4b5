#pragma once

#include "engine/tensor/computation.h"

namespace runnel {

/// Points that change no result, as the keys beyond a query do under a causal mask. They are those at which
/// a stage's axis in `columns` passes the first stage's axis `row` by more than `reach`.
struct HiddenPart {
  std::string row;
  int64_t reach = 0;
  std::map<std::string, std::string> columns{};  ///< By stage.

  /// The part of the first stage's points that is left, at the largest sizes.
  double visible_share(const Stage& first) const;
};

/// Follows a constant that the first stage gives beyond some diagonal through the later ones, until their
/// sums and maxima have all ignored it. It takes the hidden operands to be finite.
std::optional<HiddenPart> hidden_part(std::span<const Stage> stages);

}  // namespace runnel
