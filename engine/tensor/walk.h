#pragma once

#include "engine/tensor/computation.h"

/// Matching two kernels that see the same memory under different shapes.
namespace runnel {

/// An access as a position in row-major memory: `start`, and a step for each axis that moves it.
struct Walk {
  Size start = 0;
  std::map<std::string, Size> steps;

  bool operator==(const Walk&) const = default;
};

std::optional<Walk> walk_of(const Computation& computation, const Stage& stage, const Access& access);

/// The values of `stage`'s axes at which `own` meets each position of `other`. That needs axes that count
/// through the tensor like the digits of a number, and an `other` that never carries into the next digit.
std::optional<Bindings> solve_axes(const Stage& stage, const Walk& own, Size elements, Walk other,
                                   const Stage& walker);

}  // namespace runnel
