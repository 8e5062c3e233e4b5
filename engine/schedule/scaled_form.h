#pragma once

#include "engine/schedule/guard.h"
#include "engine/target/target.h"

/// Faster ways to do a float32 product with weights. Each scales the rows and the filters to like sizes.
namespace runnel {

struct ScaledForm {
  std::vector<Stage> constants;  ///< They prepare the weights.
  /// They prepare the input, and have its rows as their first axes. The first gives the scales.
  std::vector<Stage> preparing;
  Stage alarm;  ///< For each row, whether it cannot be scaled.
  std::vector<Axis> rows;
  Axis filter;  ///< Only the weights vary along it.
  PlainForm plain;
};

/// A row of the table of such methods.
struct ScaledMethod {
  const char* name;  ///< In a sketch's name.
  Leeway needs;      ///< Of the weights.
  /// Fewer rows, filters or terms do not repay the preparation of the input.
  double least_rows, least_filters, least_terms;
  /// A filter may have this share of weights that are so much smaller than its usual one.
  float faint, faint_share;
  /// Its multiply-adds in a given time, over those of float32. An instruction may add to that.
  double rate;
  bool (*serves)(const Target&);
  bool (*is_default)(const Target&);  ///< Otherwise it waits for a trial to show that it gains.
  ScaledForm (*restate)(Computation&, const Stage& original);
};

std::span<const ScaledMethod> scaled_methods();
/// The first with that need that serves the target, or null.
const ScaledMethod* method_for(Leeway leeway, const Target& target);

/// The weights of a float32 product that reads few inputs more than once.
std::optional<Access> weights_to_scale(const Computation& computation, const Stage& stage);

/// Restates the stage if it has such weights, and they have the leeway.
std::optional<ScaledForm> restate_by(const ScaledMethod& method, Computation& computation,
                                     const std::string& stage);

}  // namespace runnel
