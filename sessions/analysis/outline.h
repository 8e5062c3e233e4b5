#pragma once

#include "sessions/analysis/subject.h"

namespace runnel {

/// What one pass through a loop touches of a buffer.
struct Touch {
  std::string buffer;
  Scope scope;
  double bytes;
  std::vector<double> shape;
  std::vector<double> sides;       ///< Along each dimension.
  std::vector<double> step_sides;  ///< The same for a single iteration.
};

/// A region or a statement of a loop nest, with all that it encloses.
struct OutlineRow {
  std::string text;
  std::string key{};  ///< Names a loop in every schedule of the sketch. Empty for other rows.
  std::optional<LoopKind> kind{};
  double extent = 1;
  std::set<std::string> knobs{};  ///< Those that the extent depends on.
  std::vector<Touch> touches{};
  std::vector<OutlineRow> children{};

  /// Of all buffers that are not registers.
  double bytes() const;
};

/// One row for each region. Without `symbolic` it is the specialised nest, with no loops of one iteration.
std::vector<OutlineRow> outline_of(const Subject& subject, bool symbolic);

}  // namespace runnel
