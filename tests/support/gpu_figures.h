#pragma once

#include <algorithm>

#include "engine/formula/rewrite.h"
#include "engine/runtime/kernel_image.h"
#include "engine/search/space.h"

/// The two sides of comparing a GPU kernel's formulas with what the compiler reports.
namespace runnel::testing {

inline int64_t largest_figure(const SearchSpace& spaces, const Schedule& schedule,
                              Formula StatementProfile::* figure) {
  const SketchSpace& space = spaces[schedule.sketch];
  double largest = 0;
  for (const StatementProfile& statement : space.profile().statements) {
    largest = std::max(largest, substitute(statement.*figure, space.sketch().bind(schedule.knobs)).value());
  }
  return std::llround(largest);
}

/// The compiler knows only static shared memory. Above 48 KiB, the launch asks for it instead.
inline int64_t compiled_shared_bytes(const KernelImage& image) {
  return std::max(image.resources.static_shared_bytes,
                  std::ranges::max(image.compute, {}, &Launch::dynamic_shared_bytes).dynamic_shared_bytes);
}

}  // namespace runnel::testing
